import json
import re
import sys

import pytest

from fashion_browser import vocabulary
from fashion_browser.errors import FashionBrowserError
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.colours import COLOUR_NAMES
from fashion_browser.inference.card import read_card
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.jobs.job import TrainingJob
from fashion_browser.jobs.trainer import ChildProcess
from fashion_browser.translation import ENGLISH, _, closest_language, use_language
from fashion_browser.wording import group_title, label_text, listed, photo_count


@pytest.fixture
def chinese():
    use_language("zh_CN")
    yield
    use_language(ENGLISH)


@pytest.mark.parametrize(
    ("preferred", "language"),
    [
        (["zh-Hans-CN", "zh-CN", "zh"], "zh_CN"),
        (["zh-Hant-TW"], "zh_CN"),
        (["en-GB", "zh-CN"], "en"),
        (["fr-FR", "zh-CN", "en"], "zh_CN"),
        (["C"], "en"),
        ([], "en"),
    ],
)
def test_the_system_s_first_language_that_we_have_is_taken(preferred, language):
    assert closest_language(preferred) == language


def test_phrases_labels_and_errors_are_in_chinese_and_users_words_stay(chinese, tmp_path):
    assert [photo_count(1), photo_count(1200)] == ["1 张照片", "1,200 张照片"]
    assert (
        listed([label_text(name) for name in ("long_sleeve", "Dress", "Back")]) == "“长袖”、“连衣裙”和“Back”"
    )
    assert _("") == ""
    with pytest.raises(FashionBrowserError, match="不是模型"):
        read_card(tmp_path)


def test_every_label_kind_and_group_has_a_chinese_name(chinese):
    groups = {word.group for word in vocabulary.labels().values()} - {vocabulary.CATEGORY}
    names = [*map(label_text, (*vocabulary.labels(), *PIECE_KINDS)), *map(group_title, groups)]
    assert [name for name in names if name.isascii() or re.search("(?<![A-Za-z])[a-z]", name)] == []


def test_labels_that_are_chosen_from_one_list_stay_distinct(chinese):
    """What is typed or picked is mapped back to its English label."""
    schemas = [read_card(folder).labels for folder in (default_model_dir(), commercial_model_dir())]
    for names in (COLOUR_NAMES, *({*schema.categories, *schema.attributes} for schema in schemas)):
        assert len(set(map(label_text, names))) == len(names)


def test_the_trainer_speaks_the_window_s_language(chinese, tmp_path):
    job = tmp_path / "job.json"
    job.write_text(TrainingJob(dataset=tmp_path / "gone.npz", out=tmp_path).model_dump_json(), "utf-8")
    with ChildProcess([sys.executable, "-m", "fashion_browser.training", str(job)]) as trainer:
        last = [line for line in trainer.lines() if line.startswith("{")][-1]
    assert json.loads(last)["message"].startswith("训练无法使用")
