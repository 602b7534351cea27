from datetime import date
from pathlib import Path

import pytest

from fashion_browser.desk.map import commonest, folder_names, season_named, season_on


@pytest.mark.parametrize(
    ("folder", "season"),
    [
        ("SS25/Knitwear", "Spring/Summer 25"),
        ("Archive/FW 2024", "Autumn/Winter 24"),
        ("aw23-24_lookbook", "Autumn/Winter 23"),
        ("2022/Autumn Winter", "Autumn/Winter 22"),
        ("2021 spring", "Spring/Summer 21"),
        ("Spring Summer", "Spring/Summer"),
        ("2025春夏", "Spring/Summer 25"),
        ("SS24/Fall 2019 references", "Autumn/Winter 19"),
        ("Dress 24/Waterfall/raw 12", None),
    ],
)
def test_a_folder_s_name_gives_its_season(folder, season):
    assert season_named(Path("/photos") / folder) == season


def test_a_winter_runs_into_the_next_year():
    days = [date(2023, 8, 31), date(2023, 9, 1), date(2024, 2, 28), date(2024, 3, 1)]
    assert [season_on(day)[::14] + season_on(day)[-1] for day in days] == ["S23", "A23", "A23", "S24"]


def test_folders_are_told_apart_as_deep_as_the_colours_last():
    shoots = [Path("/photos", season, f"shoot {number}") for season in ("SS", "AW") for number in range(8)]
    assert folder_names(shoots) == ["SS"] * 8 + ["AW"] * 8
    assert folder_names(shoots[:2] + shoots[8:9]) == ["SS/shoot 0", "shoot 1", "AW/shoot 0"]
    assert folder_names(shoots[:1]) == ["shoot 0"]


def test_the_commonest_names_have_colours_of_their_own():
    groups, legend = commonest([*map(str, range(30)), "7", None])
    assert legend[0][0] == "7" and len({colour for _, colour in legend}) == len(legend) == 10
    assert (groups[7], groups[29], groups[-1]) == (0, -1, -1)
