"""A real process that works on a library and prints each thing once it is confirmed."""

import itertools
import os
import sys
from pathlib import Path

from fashion_browser.errors import FashionBrowserError
from fashion_browser.inference.model import Model
from fashion_browser.library import indexing
from fashion_browser.library.library import Library


def say(*words):
    print(*words, flush=True)


def edit(library, name):
    library.tags.add(library.photos.ids(), name)
    say("tag", name)
    library.boards.create(name, library.photos.ids()[:3])
    say("board", name)
    library.label_log("dataset").append({"name": name})
    say("label", name)


def main(action, folder, name, *paths):
    photos, *models = map(Path, paths)
    indexing._SAVE_PHOTOS = indexing._RETAGGED_AT_ONCE = 3  # Many transactions, for a kill to land in.
    opened = [Model(model) for model in models]
    if action == "unprivileged" and os.getuid() == 0:
        os.setuid(65534)
    if action == "full disk":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (int(name), int(name)))
    with Library(Path(folder), opened[0]) as library:
        say("open")
        for turn in itertools.count() if action in ("edit", "switch") else range(1):
            if action != "edit":
                library.use_model(opened[turn % len(opened)])
                library.index([photos], lambda status: say(status.stage, status.done))
            edit(library, f"{name}-{turn}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except FashionBrowserError as error:
        say("error", error)
