import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fashion_browser.cli.main import main
from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.scenes import draw_flat
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.library.library import Library
from tests.library.helpers import put
from tests.library.outfits import BandModel, outfit

OUTFITS = {"a": ("white top", "black trousers"), "b": ("black top", "white trousers"), "c": ("green lawn",)}


@pytest.fixture
def ask(tmp_path, tiny_model_dir, monkeypatch, capsys):
    """Runs a command on a library with known pieces, and gives its line of JSON or its complaint."""
    model = BandModel(tiny_model_dir)
    monkeypatch.setattr("fashion_browser.cli.options.open_model", lambda *arguments, **options: model)
    monkeypatch.chdir(tmp_path)
    for name, pieces in OUTFITS.items():
        put(tmp_path / "w" / f"{name}.png", outfit(*pieces))
    put(tmp_path / "street.png", outfit("black top", "black trousers", seed=1))
    with Library(tmp_path / "library", model) as library:
        library.index([tmp_path / "w"])
        library.stars.set([library.photos.find(tmp_path / "w/b.png")], 4)

    def ask(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*arguments, "--library", "library", "--json"])
        out, err = capsys.readouterr()
        return f"{stop.value.code} {err}" if stop.value.code else json.loads(out)

    return ask


def found(answer):
    return [(Path(own["path"]).stem, own["piece"] and own["piece"]["kind"]) for own in answer["results"]]


def test_each_result_names_its_piece_in_pixels(ask):
    answer = ask("search", "street.png", "--piece", "Trousers")
    assert answer["results"][0]["piece"] == {"kind": "trousers", "box": [0, 64, 64, 128]}
    assert found(answer)[0] == ("a", "trousers") and ("c", None) in found(answer)
    assert ask("search", "street.png", "--region", "bottom") == answer
    assert found(ask("search", "street.png"))[0] == ("b", "top")
    assert found(ask("search", "w/a.png", "--whole-look"))[0] == ("a", None)
    refusal = ask("search", "street.png", "--piece", "umbrella")
    assert refusal.startswith("2") and all(kind in refusal for kind in PIECE_KINDS)


def test_filters_alone(ask):
    assert found(ask("search", "--piece", "trousers", "--in-colour", "white")) == [("b", "trousers")]
    assert found(ask("search", "--without", "Trousers")) == [("c", None)]
    assert found(ask("search", "--stars", "3")) == [("b", None)]
    assert [ask("search", "--added", days)["total"] for days in ("2020-01-01..", "2020-01-01")] == [3, 0]
    assert ask("search", "--taken", "March").startswith("2")
    assert "did you mean “green”" in ask("search", "--without", "greem")
    assert "too long" in ask("search", "--text", "x" * 10_000)


def test_tidy_says_what_it_frees(ask, tmp_path):
    with Library(tmp_path / "library") as library:
        (tmp_path / "w/a.png").unlink()
        library.index()
    planned = ask("tidy", "--dry-run")
    assert planned["photos"] == 1 and ask("tidy") == planned
    assert ask("tidy") == {"photos": 0, "bytes": 0}


def test_a_tag_goes_to_the_piece_that_is_named(ask):
    assert "No skirt was found" in ask("tags", "add", "Kilt", "w/a.png", "--piece", "skirt")
    assert ask("tags", "add", "skirt", "w", "--piece", "Trousers")["photos"] == 2
    for filters in (("--piece", "skirt"), ("--tag", "半身裙"), ("--tag", "JUPES")):
        assert found(ask("search", *filters, "--in-colour", "white")) == [("b", "skirt")]
    assert ask("tags", "remove", "Skirt", "w/b.png", "--piece", "skirt")["photos"] == 1
    assert found(ask("search", "--piece", "trousers")) == [("b", "trousers")]


def test_a_search_by_print_finds_it_on_any_kind(real_model, tmp_path, capsys):
    rng = np.random.default_rng(0)
    patterns = {"query": ("Dress", "lattice"), "plain": ("Dress", "solid"), "checked": ("Skirt", "lattice")}
    (tmp_path / "shop").mkdir()
    for name, (category, pattern) in patterns.items():
        design = replace(choose_design(rng, [category]), pattern=pattern, fabric="cotton")
        draw_flat(design, rng, 320).image.convert("RGB").save(tmp_path / "shop" / f"{name}.png")
    with Library(tmp_path / "library", real_model) as library:
        library.index([tmp_path / "shop"])

    def ranking(*options):
        places = "--library", tmp_path / "library", "--model", real_model.folder
        with pytest.raises(SystemExit):
            main(["search", *map(str, (tmp_path / "shop/query.png", *places, *options)), "--json"])
        return found(json.loads(capsys.readouterr().out))

    assert ranking()[1] == ("plain", "dress")
    assert ranking("--by-print")[1] == ("checked", "skirt")


def test_a_search_by_print_needs_a_photo_and_no_other_focus(ask):
    assert "need a photo" in ask("search", "--text", "dress", "--by-print")
    for other in (["--whole-look"], ["--part", "collar"]):
        assert "Give --by-print without" in ask("search", "street.png", "--by-print", *other)
