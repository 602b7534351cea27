"""`fashion-browser recover`."""

from fashion_browser.cli.options import JsonOption, LibraryOption, library_dir
from fashion_browser.cli.output import print_json, say
from fashion_browser.errors import LibraryError


def recover(library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Restore a damaged library from its backup. Run `index` afterwards to list all its photos again."""
    from fashion_browser.library.library import Library
    from fashion_browser.library.library import recover as restore

    folder = library_dir(library)
    if not Library.exists(folder):
        raise LibraryError(f"There is no library in {folder}; name its folder with --library.")
    message = restore(folder)
    if as_json:
        print_json({"message": message})
    else:
        say(message)
