"""Writing tags and stars to a photo's XMP sidecar."""

from collections.abc import Iterable
from pathlib import Path

from fashion_browser.errors import OutputError, PhotoError
from fashion_browser.imaging.metadata.read import Metadata, read_metadata
from fashion_browser.imaging.metadata.sidecar_names import sidecars_to_write
from fashion_browser.imaging.metadata.xmp import Xmp, key
from fashion_browser.outputs import check_output, output_file
from fashion_browser.translation import _


def write_sidecar(
    photo: Path, keywords: Iterable[str], *, without: Iterable[str] = (), stars: int | None = None
) -> Path:
    """Adds keywords to the photo's sidecar, and takes out those in `without`.

    Everything else in an existing sidecar is kept. One that can't be understood is left as it is.
    """
    had, keywords, without = read_metadata(photo), list(keywords), list(without)
    packets = {sidecar: _open(sidecar) for sidecar in sidecars_to_write(photo)}
    try:
        for sidecar in packets:
            check_output(sidecar, force=True)
        for sidecar, packet in packets.items():
            update(packet, had, keywords, without, stars)
            with output_file(sidecar, force=True) as draft:
                draft.write_bytes(bytes(packet))
    except OutputError as error:
        raise PhotoError(str(error)) from error
    return next(iter(packets))


def update(packet: Xmp, had: Metadata, keywords: list[str], without: list[str], stars: int | None) -> None:
    """The photo's other keywords go in too, with their hierarchy: most programs read one place alone."""
    unwanted = set(map(key, without)) - set(map(key, keywords))
    kept = [path for path in had.paths if key(path[-1]) not in unwanted]
    packet.change_keywords([*kept, *((keyword,) for keyword in keywords)], without)
    if stars or had.stars:  # No stars must not undo "rejected".
        packet.set_stars(had.stars if stars is None else stars)


def _open(sidecar: Path) -> Xmp:
    try:
        return Xmp(sidecar.read_bytes())
    except FileNotFoundError:
        return Xmp()
    except ValueError as error:
        reason = _("The sidecar {name} is damaged; mend it or move it away.")
        raise PhotoError(reason.format(name=sidecar.name)) from error
    except OSError as error:
        reason = _("The sidecar {name} can't be used ({cause}); check its permissions, or rename the photo.")
        raise PhotoError(reason.format(name=sidecar.name, cause=error.strerror)) from error
