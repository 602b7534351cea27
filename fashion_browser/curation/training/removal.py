"""Removing a model, unless a library still searches with it."""

from fashion_browser.errors import ModelError
from fashion_browser.inference import store
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library
from fashion_browser.library.model_use import known_libraries, photos_that_need
from fashion_browser.wording import plural


def remove_unless_needed(model: store.StoredModel, active: Model) -> None:
    for folder in sorted(filter(Library.exists, known_libraries())):
        with Library(folder) as library:
            if count := photos_that_need(library.stores, model.folder, active):
                raise ModelError(
                    plural(
                        "The library in {folder} still searches {count} photo with “{name}”; "
                        "let it finish indexing with the model in use first.",
                        "The library in {folder} still searches {count} photos with “{name}”; "
                        "let it finish indexing with the model in use first.",
                        count,
                        folder=folder,
                        name=model.name,
                    )
                )
    store.remove_model(model)
