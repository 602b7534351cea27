"""`fashion-browser duplicates`."""

from fashion_browser.cli.opened_library import FolderFilter, TagFilter, choose_filters, open_library
from fashion_browser.cli.options import BackboneOption, JsonOption, LibraryOption, ModelOption, open_model
from fashion_browser.cli.output import print_json, print_table, progress_bar, say
from fashion_browser.wording import describe_size


def duplicates(
    tag: TagFilter = None,
    folder: FolderFilter = None,
    library: LibraryOption = None,
    model: ModelOption = None,
    backbone_dir: BackboneOption = None,
    as_json: JsonOption = False,
) -> None:
    """List exact and near copies (resized, recompressed), the largest picture first. Nothing is deleted."""
    with open_library(library, open_model(model, backbone_dir, fetch=False)) as opened:
        with progress_bar("Comparing") as progress:
            groups = opened.duplicates(choose_filters(opened, tag, folder), progress)
        for group in groups:
            records = opened.photos.records(group.ids)
            if as_json:
                print_json({"exact": group.exact, "paths": [record.path for record in records]})
            else:
                rows = [(f"{r.width}×{r.height}", describe_size(r.size), r.path) for r in records]
                print_table(("Pixels", "Size", "Photo"), rows, "Identical" if group.exact else "Near copies")
    if not as_json:
        say(f"{len(groups):,} group{'s' * (len(groups) != 1)} of copies.")
