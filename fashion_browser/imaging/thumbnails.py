"""Small copies of photos, for grids."""

from io import BytesIO

from PIL import Image

from fashion_browser.imaging.decode import Photo

THUMBNAIL_SIDE = 320
TYPICAL_THUMBNAIL_SIZE = 8_500  # Bytes, for phone photos; shop photos take about half.


def make_thumbnail(photo: Photo) -> bytes:
    """WebP, which both Qt and `load_photo` read. A small photo isn't enlarged."""
    image = photo.image
    if (scale := THUMBNAIL_SIDE / max(image.size)) < 1:
        width, height = (max(round(edge * scale), 1) for edge in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC)
    buffer = BytesIO()
    image.save(buffer, "WEBP", quality=68, method=2)
    return buffer.getvalue()
