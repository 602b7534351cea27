"""A board's canvas while it is open: its items, which are selected, and the edits made to them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fashion_browser.desk.canvas.arranging import GAP, in_reading_order, stacked
from fashion_browser.desk.canvas.geometry import Items, moved
from fashion_browser.library.edits.boards import CanvasItem, new_item_id
from fashion_browser.translation import _

Save = Callable[[str, Items, Items], object]  # Undo's name for it, the items to put, and those to remove.


class Canvas:
    """An edit shows at once, and is handed to `save`."""

    def __init__(self, save: Save, changed: Callable[[], object] = lambda: None) -> None:
        self._save, self._changed = save, changed
        self._items: dict[int, CanvasItem] = {}
        self._unsaved: set[int] = set()
        self.selected_ids: set[int] = set()

    @property
    def items(self) -> list[CanvasItem]:
        """From the bottom up."""
        return sorted(self._items.values(), key=lambda item: item.layer)

    @property
    def selected(self) -> list[CanvasItem]:
        return [item for item in self.items if item.id in self.selected_ids]

    def show(self, saved: Items, unsaved: Items = ()) -> None:
        """`unsaved` were laid out by rule. The first edit keeps them where they are."""
        self._items = {item.id: item for item in (*saved, *unsaved)}
        self._unsaved = {item.id for item in unsaved}
        self.select(self.selected_ids)

    def select(self, ids: Iterable[int]) -> None:
        self.selected_ids = set(ids) & self._items.keys()
        self._changed()

    def select_next(self, step: int) -> None:
        """In reading order."""
        if ids := [item.id for item in in_reading_order(self.items)]:
            now = next((place for place, one in enumerate(ids) if one in self.selected_ids), min(-step, 0))
            self.select([ids[(now + step) % len(ids)]])

    def preview(self, items: Items) -> None:
        self._items |= {item.id: item for item in items}
        self._changed()

    def put(self, label: str, items: Items, removed: Items = ()) -> None:
        self._items |= {item.id: item for item in items}
        for item in removed:
            self._items.pop(item.id, None)
        touched, self._unsaved = self._unsaved | {item.id for item in items}, set()
        self._save(label, [item for item in self.items if item.id in touched], removed)
        self.select(self.selected_ids)

    def add(self, label: str, items: Items) -> None:
        """On top, and selected."""
        self.selected_ids = {item.id for item in items}
        self.put(label, stacked(items, self.items))

    def remove_selected(self) -> None:
        self.put(_("Remove from the board"), (), self.selected)

    def duplicate_selected(self) -> None:
        self.add(
            _("Duplicate"), [replace(item, id=new_item_id()) for item in moved(self.selected, GAP + GAP * 1j)]
        )
