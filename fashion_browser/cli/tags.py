"""The `tags` and `stars` commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from fashion_browser.cli import output
from fashion_browser.cli.library_options import (
    PhotosArgument,
    PieceOption,
    open_library,
    open_with_model,
    photo_ids,
    photos_or_pieces,
)
from fashion_browser.cli.options import BackboneOption, ForceOption, JsonOption, LibraryOption, ModelOption
from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.wording import plural


def stars(
    count: Annotated[int, Argument(metavar="N", min=0, max=MOST_STARS, help="0 takes them away.")],
    photos: PhotosArgument,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give photos 0 to 5 stars. “search --stars N” finds those with at least that many."""
    with open_library(library) as opened:
        ids = photo_ids(opened, photos)
        opened.stars.set(ids, count)
    output.print_outcome(plural("Gave {count} star", "Gave {count} stars", count), len(ids), as_json)


tags = typer.Typer()
_Name = Annotated[str, Argument(metavar="NAME", help="A category, an attribute or any word of your own.")]
_SomePhotos = Annotated[list[Path] | None, Argument(metavar="PHOTO...", help="By default, all.")]


@tags.command("list")
def list_tags(
    photos: _SomePhotos = None,
    piece: PieceOption = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the photos' tags, and where each came from."""
    # The photos' tags are stored, and opening a model takes longer than reading them.
    with open_with_model(library, model) if piece or model else open_library(library) as opened:
        if piece and not photos:
            raise BadParameter("name the photos, or their folder.", param_hint="--piece")
        found = opened.tags.of(photos_or_pieces(opened, photos, piece) if photos else opened.photos.ids())
    records = [{"name": t.name, "kind": t.kind, "source": t.source, "photos": t.photos} for t in found]
    columns = {"Tag": "name", "Kind": "kind", "From": "source", "Photos": "photos"}
    output.print_records(records, columns, as_json)


@tags.command()
def add(
    name: _Name,
    photos: PhotosArgument,
    piece: PieceOption = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give photos or their pieces a tag. It replaces its rival: the category, or another sleeve length."""
    with open_with_model(library, model) as opened:
        ids = photos_or_pieces(opened, photos, piece)
        opened.tags.add(ids, name)
    output.print_outcome(f"Added “{name}”", len(ids), as_json)


@tags.command()
def remove(
    name: _Name,
    photos: PhotosArgument,
    piece: PieceOption = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a tag off photos or their pieces, whether yours or a predicted one."""
    with open_with_model(library, model) as opened:
        ids = photos_or_pieces(opened, photos, piece)
        opened.tags.remove(ids, name)
    output.print_outcome(f"Removed “{name}”", len(ids), as_json)


@tags.command()
def rename(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rename a tag on every photo. If the new name is a tag already, the two are merged."""
    with open_with_model(library, model) as opened:
        photos = opened.tags.rename(old, new)
        opened.teaching.update()
    output.print_outcome(f"Renamed “{old}” to “{new}”", photos, as_json)


@tags.command()
def suggest(
    name: _Name,
    k: Annotated[int, Option("-k", metavar="N", min=1, help="How many photos.")] = 20,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the photos likeliest to deserve a tag. “tags add” and “tags remove” are your yes and no."""
    with open_with_model(library, model, backbone_dir) as opened, output.progress_bar("Guessing") as progress:
        chances = opened.teaching.suggest(name, k, progress)
        records = [{"path": r.path, "score": chances[r.id]} for r in opened.photos.records(list(chances))]
    output.print_records(records, {"Score": "score", "Photo": "path"}, as_json)


@tags.command()
def teach(
    name: _Name,
    forget: Annotated[bool, Option("--forget", help="Stop predicting it.")] = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """Predict a tag of your own on every photo, new ones too, from where you added and removed it."""
    with open_with_model(library, model, backbone_dir) as opened, output.progress_bar("Guessing") as progress:
        (opened.teaching.forget if forget else opened.teaching.teach)(name)
        opened.teaching.update(progress)
        label, found = opened.tags.own(name), opened.tags.of(opened.photos.ids())
    photos = sum(tag.photos for tag in found if (tag.kind, tag.name, tag.source) == (*label, "model"))
    output.print_outcome(f"Predicted “{label.name}”", photos, as_json)


@tags.command()
def kept(library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Show the tags and boards whose photo has no file, each with its likeliest new files."""
    with open_library(library) as opened:
        waiting = opened.kept_aside.all()
    if as_json:
        for work in waiting:
            likely = [{"path": file.path, "sure": file.sure} for file in work.likely]
            fields = {"path": work.path, "tags": work.tags, "boards": work.boards}
            output.print_json(fields | {"was": work.former_path, "sure": work.sure, "likely": likely})
        return
    if not waiting:
        output.say("Nothing is kept aside.")
        return
    rows: list[tuple[object, ...]] = []
    for work in waiting:
        files = [(str(file.path), "sure" if file.sure else "unsure") for file in work.likely]
        first, *others = files or [("", "none")]
        rows.append((work.former_path, ", ".join(work.tags), ", ".join(work.boards), *first))
        rows += [("", "", "", *file) for file in others]
    output.print_table(("Was", "Tags", "Boards", "Likeliest files", "Match"), rows)
    output.say("“fashion-browser tags restore” gives back the sure ones; name a file to give it its work.")


@tags.command()
def restore(
    photos: Annotated[
        list[Path] | None, Argument(metavar="PHOTO...", help="By default, all that are sure.")
    ] = None,
    old: Annotated[
        Path | None, Option("--from", metavar="OLD", help="The vanished file whose work PHOTO gets.")
    ] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give photos the tags, boards, stars and notes that were kept aside for them."""
    if old and (len(photos or ()) != 1 or any(path.is_dir() for path in (old, *(photos or ())))):
        raise BadParameter("It takes one file, and needs exactly one PHOTO.", param_hint="--from")
    with open_library(library) as opened:
        work = opened.kept_aside
        if not photos:
            opened.folders.catch_up([file.photo for kept in work.all() for file in kept.likely])
            count = work.give_back_sure()
        elif old:
            (photo,) = photo_ids(opened, photos)
            work.give_to({work.under(old)[0].former: photo})
            count = 1
        else:
            named = photo_ids(opened, [path for path in photos if not path.is_dir()])
            count = work.give_back_for(named, photo_ids(opened, [path for path in photos if path.is_dir()]))
    output.print_outcome("Restored", count, as_json)


@tags.command()
def dismiss(
    old: Annotated[list[Path], Argument(metavar="OLD...", help="Vanished files, or their folders.")],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop listing the work on photos that are gone for good. It still returns if they do."""
    with open_library(library) as opened:
        formers = {work.former for path in old for work in opened.kept_aside.under(path)}
        opened.kept_aside.dismiss(*formers)
    output.print_outcome("Dismissed", len(formers), as_json)


@tags.command()
def export(
    photos: PhotosArgument,
    predicted: Annotated[bool, Option("--predicted", help="The model's tags too.")] = False,
    copies: Annotated[
        Path | None, Option(metavar="DIR", help="Instead, save copies here with the tags inside them.")
    ] = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Instead, save a .csv, .tsv or .xlsx with a row a piece.")
    ] = None,
    force: ForceOption = False,
    library: LibraryOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write tags and stars to an XMP sidecar beside each photo, keeping what a sidecar already holds."""
    from fashion_browser.exports import photos as exports
    from fashion_browser.exports.feed import write_feed

    if sheet and copies:
        raise BadParameter("It can't go with --copies; run the command once for each.", param_hint="--sheet")
    with open_with_model(library, model) as opened, output.progress_bar("Exporting") as progress:
        ids = photo_ids(opened, photos)
        if sheet:
            failed = write_feed(opened, ids, sheet.absolute(), progress, force)
        elif copies:
            failed = exports.copies(opened, ids, copies.absolute(), tagged=True, predicted=predicted)
        else:
            failed = exports.sidecars(opened, ids, predicted=predicted)
    output.print_outcome("Exported tags", len(ids), as_json, [(file.path, file.reason) for file in failed])
