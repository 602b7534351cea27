"""Reading boards."""

from fashion_browser.library.records import Board
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import Connection


def all_boards(connection: Connection) -> list[Board]:
    rows = connection.execute(
        "SELECT id, name, (SELECT count(*) FROM board_photos JOIN photos ON photos.id = photo "
        f"WHERE board = boards.id AND state <= {State.OFFLINE}) FROM boards"
    )
    return [Board(*row) for row in rows]


def positions(connection: Connection, board: int) -> dict[int, int]:
    """By photo, in the board's order. Missing photos keep theirs."""
    sql = "SELECT photo, position FROM board_photos WHERE board = ? ORDER BY position"
    return dict(connection.execute(sql, (board,)))
