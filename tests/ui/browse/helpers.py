from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QProgressBar

Key = Qt.Key
LEFT = Qt.MouseButton.LeftButton
PLAIN, ALT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.AltModifier
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def found_by(browser, query, **options):
    return [
        record.path for record in browser.library.photos.records(browser.library.search(query, **options).ids)
    ]


def similarities(dialog):
    """The percentages in “Why it matched”, by their names, from the top."""
    return {bar.accessibleName().lower(): bar.value() for bar in dialog.findChildren(QProgressBar)}


def on_screen(view, x, y):
    return view.to_screen.map(QPointF(x, y)).toPoint()


def row_rect(tree, key):
    """Where the sidebar's row with this key lies, or None if there is none."""
    items = tree.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)
    return next((tree.visualItemRect(item) for item in items if item.node.key == key), None)
