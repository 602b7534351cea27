from gettext import NullTranslations

import pytest

from fashion_browser import translation
from fashion_browser.wording import class_text, describe_duration, label_text, label_title, plural


def test_a_count_chooses_the_form_and_users_text_is_no_template():
    forms = "{count} photo on {name}", "{count} photos on {name}"
    assert plural(*forms, 1, name="{x}") == "1 photo on {x}"
    assert plural(*forms, 12000, name="Resort") == "12,000 photos on Resort"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(20, "under a minute"), (70, "about 1 minute"), (7000, "about 2 hours"), (300_000, "about 3 days")],
)
def test_a_duration_is_rounded_to_what_a_person_would_say(seconds, words):
    assert describe_duration(seconds) == words


def test_a_label_is_translated_apart_from_the_window_s_phrases(monkeypatch):
    class French(NullTranslations):
        def gettext(self, message):
            return "Retour"

        def pgettext(self, context, message):
            return {"left hem": "ourlet gauche"}.get(message, message)

    monkeypatch.setattr(translation, "_catalog", French())
    assert [*map(label_title, ("left_hem", "Back", "AW27"))] == ["Ourlet gauche", "Back", "AW27"]


def test_a_label_shows_as_designers_say_it():
    names = ("lattice", "v_neckline", "Tee", "crepe", "Button-Down")
    assert [*map(label_text, names)] == ["plaid", "V-neck", "T-shirt", "crêpe", "Shirt"]
    assert [*map(class_text, names)] == ["lattice", "v neckline", "Tee", "crepe", "Button-Down"]
