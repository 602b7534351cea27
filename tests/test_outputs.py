import errno
import stat

import pytest

from fashion_browser.errors import OutputError
from fashion_browser.outputs import output_file


def write(path, force=False, **more):
    with output_file(path, force=force, **more) as draft:
        draft.write_text("new")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    (path := tmp_path / "out" / "old.png").write_text("old")
    return path


def test_a_file_is_replaced_only_by_force_and_keeps_its_permissions(old):
    old.chmod(0o640)
    mode = stat.S_IMODE(old.stat().st_mode)
    with pytest.raises(OutputError, match="--force"):
        write(old)
    assert old.read_text() == "old"
    write(old, force=True)
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", mode)


def test_force_spares_originals_under_any_name_and_read_only_files_and_folders(old, tmp_path):
    (tmp_path / "link.png").symlink_to(old)
    (tmp_path / "linked").symlink_to(old.parent)
    for name in (old, tmp_path / "link.png", tmp_path / "linked/old.png", tmp_path / "out/../out/old.png"):
        with pytest.raises(OutputError, match="one of your photos"):
            write(name, force=True, is_original=lambda path: path == old.resolve())
    old.chmod(0o444)
    with pytest.raises(OutputError, match="read-only"):
        write(old, force=True)
    with pytest.raises(OutputError, match="is a folder"):
        write(old.parent, force=True)
    assert old.read_text() == "old"


def test_a_failed_write_leaves_the_old_file_and_no_draft(old):
    with pytest.raises(OutputError, match="No space"), output_file(old, force=True) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(OutputError, match="exists"), output_file(tmp_path / "a.csv", force=False) as draft:
        draft.write_text("ours")
        (tmp_path / "a.csv").write_text("theirs")
    assert (tmp_path / "a.csv").read_text() == "theirs"
