"""Which picture each photo is, known well enough to tell it from the next file under its name."""

from fashion_browser.library.storage.database import Ids
from fashion_browser.library.stores import Stores


class Pictures:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    def remember(self, ids: Ids) -> None:
        pass
