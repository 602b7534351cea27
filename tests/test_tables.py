import errno
import io
from pathlib import Path

import openpyxl
import pytest

from fashion_browser.errors import OutputError
from fashion_browser.outputs import output_file
from fashion_browser.tables import write_table


def test_a_workbook_holds_texts_as_texts_and_numbers_as_numbers(tmp_path):
    write_table(tmp_path / "a.xlsx", [["path", "size"], ["=1+1 <b> & \x07", 7.5], [Path("a.jpg"), None]])
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert list(sheet.values)[1:] == [("=1+1 <b> & \ufffd", 7.5), ("a.jpg", None)]
    assert (sheet["A2"].data_type, sheet.freeze_panes) == ("s", "A2")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("room", [0, 700, 5000])
def test_a_full_disk_is_a_sentence_and_leaves_nothing(tmp_path, monkeypatch, room):
    class Small(io.FileIO):
        def write(self, data):
            if self.tell() + len(data) > room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    monkeypatch.setattr(Path, "open", lambda path, mode: Small(path, mode))
    with (
        pytest.raises(OutputError, match="No space left"),
        output_file(tmp_path / "a.xlsx", force=False) as draft,
    ):
        write_table(draft, ([str(row**5)] for row in range(2000)))
    assert not list(tmp_path.iterdir())
