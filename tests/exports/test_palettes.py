from dataclasses import replace

from fashion_browser.desk.boards import swatch_item
from fashion_browser.exports.palettes import write_palette


def test_a_palette_is_laid_out_as_adobe_s_own_files_are(looks, tmp_path):
    board = looks.boards.create("É")
    named = [("#ff0000", "红"), ("#ff0000", "红"), ("#00ff00", "红")]
    swatches = [replace(swatch_item(code), text=name, x=200 * n) for n, (code, name) in enumerate(named)]
    looks.canvases.change(board.id, "Add", swatches[::-1])
    write_palette(looks, board, tmp_path / "a.ase")
    assert (tmp_path / "a.ase").read_bytes() == bytes.fromhex(
        "41534546 0001 0000 00000004"
        "c001 00000006 0002 00c9 0000"
        "0001 00000018 0002 7ea2 0000 52474220 3f800000 00000000 00000000 0000"
        "0001 00000028 000a 7ea2 0020 0023 0030 0030 0046 0046 0030 0030 0000"
        "52474220 00000000 3f800000 00000000 0000"
        "c002 00000000"
    )


def test_a_board_with_no_swatches_gives_its_pictures_colours(looks, tmp_path):
    write_palette(looks, looks.boards.create("Board", looks.order[:1]), tmp_path / "a.ase")
    assert all(name.encode("utf_16_be") in (tmp_path / "a.ase").read_bytes() for name in ("Red", "Black"))
