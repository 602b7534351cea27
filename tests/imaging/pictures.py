"""Pictures and files for the readers' tests."""

import json
import struct
from io import BytesIO

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def picture(size=(60, 80)):
    """Unlike itself under any turn or flip."""
    image = Image.new("RGB", (60, 80), "white")
    pen = ImageDraw.Draw(image)
    pen.rectangle((5, 5, 35, 30), (190, 40, 50))
    pen.rectangle((25, 45, 55, 75), (40, 70, 150))
    return image.filter(ImageFilter.GaussianBlur(2)).resize(size)


def saved(image, kind, **options):
    buffer = BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def gap(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first.convert("RGB"), int) - np.asarray(second.convert("RGB"))).mean()


def psd(planes, mode=3, *, large=False, packed=False, resources=b"", layers=b""):
    """`planes` is (rows, columns, channels), in the file's own depth."""
    planes = np.atleast_3d(planes)
    rows = planes.astype(planes.dtype.newbyteorder(">")).transpose(2, 0, 1).reshape(-1, planes.shape[1])
    height, width, channels = planes.shape
    header = struct.pack(
        ">4sH6xHIIHHII",
        b"8BPS",
        1 + large,
        channels,
        height,
        width,
        8 * planes.itemsize,
        mode,
        0,
        len(resources),
    )
    lines = [imagecodecs.packbits_encode(row.tobytes()) if packed else row.tobytes() for row in rows]
    sizes = b"".join(len(line).to_bytes(4 if large else 2) for line in lines) if packed else b""
    merged = int(packed).to_bytes(2) + sizes + b"".join(lines)
    return header + resources + len(layers).to_bytes(8 if large else 4) + layers + merged


def add_eagle_item(library, name, image=None, **fields):
    """Returns the picture's path, in a new item of an Eagle library."""
    (folder := library / "images" / f"ID{len(list(library.glob('images/*')))}.info").mkdir(parents=True)
    for file in ("metadata.json", "tags.json", "mtime.json"):
        (library / file).write_text("{}")
    (image or picture()).save(folder / f"{name}.jpg")
    (image or picture()).reduce(2).save(folder / f"{name}_thumbnail.png")
    record = {"name": name, "ext": "jpg", "tags": [], "isDeleted": False, **fields}
    (folder / "metadata.json").write_text(json.dumps(record, ensure_ascii=False), "utf_8")
    return folder / f"{name}.jpg"
