"""The `tags` and `stars` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from fashion_browser.cli import output
from fashion_browser.cli.options import (
    ForceOption,
    LibraryModelOptions,
    LibraryOptions,
    PhotosArgument,
    SharedOptions,
    indexed_ids,
    one_of,
    photo_ids,
    with_subcommands,
)
from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters
from fashion_browser.library.records import MOST_STARS, PieceRecord
from fashion_browser.wording import plural

_Name = Annotated[str, Argument(metavar="NAME", help="A category, an attribute or any word of your own.")]
_Piece = Annotated[
    str | None,
    Option(metavar="KIND", callback=one_of(*PIECE_KINDS), help="Each photo's main piece of this kind."),
]


def stars(
    count: Annotated[int, Argument(metavar="N", min=0, max=MOST_STARS, help="0 takes them away.")],
    photos: PhotosArgument,
    options: LibraryOptions,
) -> None:
    """Give photos 0 to 5 stars. “search --stars N” finds those with at least that many."""
    with options.open_library() as library:
        ids = photo_ids(library, photos)
        library.stars.set(ids, count)
    output.print_outcome(plural("Gave {count} star", "Gave {count} stars", count), len(ids), options.as_json)


def _photos_or_pieces(
    library: Library, given: Sequence[Path], kind: str | None
) -> list[int] | list[PieceRecord]:
    """Returns the photos' ids or, with a kind, each one's most prominent piece of that kind.

    Photos in a folder that have none are passed over, but one that was named fails the whole command.
    """
    ids = photo_ids(library, given)
    if kind is None:
        return ids
    pieces = dict(zip(ids, library.pieces.matching(ids, Filters(kinds=frozenset({kind}))), strict=True))
    for path in given:
        if not any(pieces[photo] for photo in indexed_ids(library, [path])):
            raise LibraryError(f"No {kind} was found in {path}; “fashion-browser analyze” lists its pieces.")
    return list(filter(None, pieces.values()))


def list_(
    *,
    photos: Annotated[list[Path] | None, Argument(metavar="PHOTO...", help="By default, all.")] = None,
    piece: _Piece = None,
    options: LibraryModelOptions,
) -> None:
    """Show the photos' tags, and where each came from."""
    # The photos' tags are stored, and opening a model takes longer than reading them.
    with options.open_library_with_model() if piece or options.model else options.open_library() as library:
        if piece and not photos:
            raise BadParameter("name the photos, or their folder.", param_hint="--piece")
        found = library.tags.of(_photos_or_pieces(library, photos, piece) if photos else library.photos.ids())
    records = [{"name": t.name, "kind": t.kind, "source": t.source, "photos": t.photos} for t in found]
    columns = {"Tag": "name", "Kind": "kind", "From": "source", "Photos": "photos"}
    output.print_records(records, columns, options.as_json)


def add(name: _Name, photos: PhotosArgument, *, piece: _Piece = None, options: LibraryModelOptions) -> None:
    """Give photos or their pieces a tag. It replaces its rival: the category, or another sleeve length."""
    with options.open_library_with_model() as library:
        targets = _photos_or_pieces(library, photos, piece)
        library.tags.add(targets, name)
    output.print_outcome(f"Added “{name}”", len(targets), options.as_json)


def remove(
    name: _Name, photos: PhotosArgument, *, piece: _Piece = None, options: LibraryModelOptions
) -> None:
    """Take a tag off photos or their pieces, whether yours or a predicted one."""
    with options.open_library_with_model() as library:
        targets = _photos_or_pieces(library, photos, piece)
        library.tags.remove(targets, name)
    output.print_outcome(f"Removed “{name}”", len(targets), options.as_json)


def rename(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    options: LibraryModelOptions,
) -> None:
    """Rename a tag on every photo. If the new name is a tag already, the two are merged."""
    with options.open_library_with_model() as library:
        photos = library.tags.rename(old, new)
        library.teaching.update()
    output.print_outcome(f"Renamed “{old}” to “{new}”", photos, options.as_json)


def suggest(
    *,
    name: _Name,
    k: Annotated[int, Option("-k", metavar="N", min=1, help="How many photos.")] = 20,
    options: SharedOptions,
) -> None:
    """Show the photos likeliest to deserve a tag. “tags add” and “tags remove” are your yes and no."""
    with options.open_library_with_model() as library, output.progress_bar("Guessing") as progress:
        chances = library.teaching.suggest(name, k, progress)
        records = [{"path": r.path, "score": chances[r.id]} for r in library.photos.records(list(chances))]
    output.print_records(records, {"Score": "score", "Photo": "path"}, options.as_json)


def teach(
    *,
    name: _Name,
    forget: Annotated[bool, Option("--forget", help="Stop predicting it.")] = False,
    options: SharedOptions,
) -> None:
    """Predict a tag of your own on every photo, new ones too, from where you added and removed it."""
    with options.open_library_with_model() as library, output.progress_bar("Guessing") as progress:
        (library.teaching.forget if forget else library.teaching.teach)(name)
        library.teaching.update(progress)
        label, found = library.tags.label_in_use(name), library.tags.of(library.photos.ids())
    photos = sum(tag.photos for tag in found if (tag.kind, tag.name, tag.source) == (*label, "model"))
    output.print_outcome(f"Predicted “{label.name}”", photos, options.as_json)


def kept(options: LibraryOptions) -> None:
    """Show the tags and boards whose photo has no file, each with its likeliest new files."""
    with options.open_library() as library:
        kept_aside = library.kept_aside.all()
    if options.as_json:
        for work in kept_aside:
            likely = [{"path": file.path, "sure": file.sure} for file in work.likely]
            fields = {"path": work.path, "tags": work.tags, "boards": work.boards}
            output.print_json(fields | {"was": work.former_path, "sure": work.sure, "likely": likely})
    elif kept_aside:
        rows: list[tuple[object, ...]] = []
        for work in kept_aside:
            files = [(str(file.path), "sure" if file.sure else "unsure") for file in work.likely]
            first, *others = files or [("", "none")]
            rows.append((work.former_path, ", ".join(work.tags), ", ".join(work.boards), *first))
            rows += [("", "", "", *file) for file in others]
        output.print_table(("Was", "Tags", "Boards", "Likeliest files", "Match"), rows)
        output.say(
            "“fashion-browser tags restore” gives back the sure ones; name a file to give it its work."
        )
    else:
        output.say("Nothing is kept aside.")


def restore(
    *,
    photos: Annotated[
        list[Path] | None, Argument(metavar="PHOTO...", help="By default, all that are sure.")
    ] = None,
    old: Annotated[
        Path | None, Option("--from", metavar="OLD", help="The vanished file whose work PHOTO gets.")
    ] = None,
    options: LibraryOptions,
) -> None:
    """Give photos the tags, boards, stars and notes that were kept aside for them."""
    files = [path for path in photos or () if not path.is_dir()]
    folders = [path for path in photos or () if path.is_dir()]
    if old and (len(files) != 1 or folders or old.is_dir()):
        raise BadParameter("It takes one file, and needs exactly one PHOTO.", param_hint="--from")
    with options.open_library() as library:
        kept_aside = library.kept_aside
        if old:
            (photo,) = photo_ids(library, files)
            kept_aside.give_to({kept_aside.under(old)[0].former: photo})
            count = 1
        elif photos:
            count = kept_aside.give_back_for(photo_ids(library, files), photo_ids(library, folders))
        else:
            library.folders.catch_up([file.photo for work in kept_aside.all() for file in work.likely])
            count = kept_aside.give_back_sure()
    output.print_outcome("Restored", count, options.as_json)


def dismiss(
    old: Annotated[list[Path], Argument(metavar="OLD...", help="Vanished files, or their folders.")],
    options: LibraryOptions,
) -> None:
    """Stop listing the work on photos that are gone for good. It still returns if they do."""
    with options.open_library() as library:
        vanished = {work.former for path in old for work in library.kept_aside.under(path)}
        library.kept_aside.dismiss(*vanished)
    output.print_outcome("Dismissed", len(vanished), options.as_json)


def export(
    *,
    photos: PhotosArgument,
    predicted: Annotated[bool, Option("--predicted", help="The model's tags too.")] = False,
    copies: Annotated[
        Path | None, Option(metavar="DIR", help="Instead, save copies here with the tags inside them.")
    ] = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Instead, save a .csv, .tsv or .xlsx with a row a piece.")
    ] = None,
    force: ForceOption = False,
    options: LibraryModelOptions,
) -> None:
    """Write tags and stars to an XMP sidecar beside each photo, keeping what a sidecar already holds."""
    from fashion_browser.exports import photos as exports
    from fashion_browser.exports.feed import write_feed

    if sheet and copies:
        raise BadParameter("It can't go with --copies; run the command once for each.", param_hint="--sheet")
    with options.open_library_with_model() as library, output.progress_bar("Exporting") as progress:
        ids = photo_ids(library, photos)
        if sheet:
            failed = write_feed(library, ids, sheet.absolute(), progress, force)
        elif copies:
            failed = exports.copies(library, ids, copies.absolute(), tagged=True, predicted=predicted)
        else:
            failed = exports.sidecars(library, ids, predicted=predicted)
    output.print_outcome("Exported tags", len(ids), options.as_json, failed)


tags = with_subcommands(list_, add, remove, rename, suggest, teach, kept, restore, dismiss, export)
