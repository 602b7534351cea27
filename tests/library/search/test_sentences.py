import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fashion_browser.garments import OTHER_KIND, PIECE_KINDS
from fashion_browser.imaging.colours import COLOUR_NAMES
from fashion_browser.library.search.sentences import read_words
from fashion_browser.vocabulary import LANGUAGES, forms_of


def reading(text):
    """Each garment's phrases between bars, with a minus before an excluded one."""
    garments = {}
    for phrase in read_words(text):
        garments.setdefault(phrase.garment_number, []).append("-" * phrase.excluded + phrase.name)
    return " | ".join(", ".join(names) for _, names in sorted(garments.items()))


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Not floral", "-floral"),
        ("not floral dress", "-floral, dress"),
        ("non-floral DRESSES", "-floral, dress"),
        ("-black jacket", "-black, jacket"),
        ("dress not black or white", "dress, -black, -white"),
        ("no stripes, dots or checks", "-stripes, -polka dot, -plaid"),
        ("dress, not black, red", "dress, -black, red"),
        ("blouse without a big collar", "blouse, -big collar"),
        ('-"puff sleeve" dress', "-puff sleeve, dress"),
        ("top with no sleeves", "top, sleeveless"),
        ("Denim jacket with a white skirt", "denim jacket | white, skirt"),
        ("jacket with a black and white skirt", "jacket | black, white, skirt"),
        ("jacket in black and white over jeans", "jacket, black, white | jeans"),
        ("jacket not black and red skirt", "jacket, -black | red, skirt"),
        ("jacket without a white skirt", "jacket | white, -skirt"),
        ("red not dress", "red | -dress"),
        ("jeans or shorts", "jeans, shorts"),
        ("sweater dress", "sweater, dress"),
        ("this, but in mustard", "mustard"),
        ("light blue", "sky blue"),
        ("with red buttons", "red buttons"),
        ("robe rouge sans fleurs", "dress, red, -floral"),
        ("veste en jean avec une jupe blanche", "denim jacket | skirt, white"),
        ("pantalones cortos negros sin rayas", "shorts, black, -stripes"),
        ("schwarze Lederjacke mit weißem Rock", "black, leather, jacket | white, skirt"),
        ("Sommerkleid, nicht geblümt", "sundress, -floral"),
        ("牛仔外套配白色半身裙", "denim jacket | white, skirt"),
        ("不要黑色和白色的上衣", "-black, -white, top"),
        ("红色dress不要碎花", "red, dress, -floral"),
        ("白いスカートとデニムジャケット", "white, skirt | denim jacket"),
        ("花柄以外のﾜﾝﾋﾟｰｽ", "-floral, dress"),
    ],
)
def test_a_sentence_is_read(text, read):
    assert reading(text) == read


@pytest.mark.parametrize(
    "text", ["No 5", "rock chick", "those", "bird on a wire", "红毯", "非洲", "in", "IMG_0012"]
)
def test_what_is_not_recognised_stays_as_typed(text):
    assert [(p.text, p.role, p.excluded) for p in read_words(text)] == [(text, "words", False)]


@pytest.mark.parametrize(
    ("text", "place", "removed", "turned"),
    [
        ("not floral dress", 0, "dress", "floral, dress"),
        ("floral dress", 0, "dress", "-floral, dress"),
        ("dress not black or white", 1, "dress, -white", "dress, -white, black"),
        ("jacket with a white skirt", 2, "jacket, white", "jacket | white, -skirt"),
        ("jacket without a white skirt", 2, "jacket", "jacket | white, skirt"),
        ("our house style", 0, "", "-our house style"),
        ("红色连衣裙", 0, "dress", "-red, dress"),
    ],
)
def test_a_phrase_can_be_removed_or_turned_round(text, place, removed, turned):
    phrase = read_words(text)[place]
    assert (reading(phrase.removed), reading(phrase.turned)) == (removed, turned)


def test_the_vocabulary_uses_the_one_list_of_colours_and_of_kinds():
    for language in LANGUAGES:
        entries = set(forms_of(language).values())
        assert {entry.name for entry in entries if entry.role == "colour"} <= set(COLOUR_NAMES)
        assert {kind for entry in entries for kind in entry.kinds} == set(PIECE_KINDS) - {OTHER_KIND}
    assert {name for name in COLOUR_NAMES if read_words(name)[0].role != "colour"} == {"denim"}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [*' -",é\0\udc80İ', *["not", "red", "dress", "or", "a", "with", "x", "不", "裙", "以外", "jupe"]]
        )
    ),
    st.booleans(),
)
def test_any_text_is_read_and_can_be_taken_apart(parts, spaced):
    text = (" " * spaced).join(parts)
    assert bool(read_words(text)) == bool(text.strip())
    for phrase in read_words(text):
        assert phrase.removed != text and read_words(phrase.turned)


def test_a_collar_is_no_spanish_necklace():
    assert [(x.name, x.excluded) for x in read_words("no collar")] == [("collar", True)]
    assert "necklace" in [x.name for x in read_words("collar de perlas")]
