import pytest

from fashion_browser import vocabulary
from fashion_browser.errors import BackboneMissingError
from fashion_browser.inference.model import Model
from fashion_browser.inference.siglip.text import known_words, spelt_out, text_encoder
from fashion_browser.inference.store import default_model_dir
from fashion_browser.library.query import Query
from fashion_browser.library.search.planning import plan_search


def test_every_english_word_has_a_vector():
    spellings = [spelling for word in vocabulary.words() for spelling in word.synonyms]
    assert [spelling for spelling in spellings if known_words().caption(spelling) is None] == []


def test_the_shipped_vectors_are_the_encoders(real_model):
    words = ["Shirt", "tuxedo", "3/4 sleeve"]
    encoded = text_encoder().captions(list(map(spelt_out, words)), "en")
    for word, vector in zip(words, encoded, strict=True):
        assert known_words().caption(word) @ vector > 0.99


def test_a_garment_with_details_is_nearest_to_the_encoders_reading_of_it(real_model):
    texts = ["red floral dress", "blue striped dress", "red leather boots", "dress with puff sleeves"]
    encoded = text_encoder().captions(texts, "en")
    assert [(encoded @ known_words().caption(text)).argmax() for text in texts] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "text", ["dress on a beach", "summer dress", "blazer dress", "solid pattern", "not red", "with", ""]
)
def test_other_texts_are_left_to_the_encoder(text):
    assert known_words().caption(text) is None


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    "words", ["trench coats", "navy pleated skirt, not floral", "summer dress", "红色连衣裙", "no collar"]
)
def test_the_vocabularys_words_need_no_download(words, named):
    model = Model(default_model_dir())
    assert model.needs_download
    plan = plan_search(Query(words=words), model, has_name_matches=named)
    assert plan.targets[0].queries and not plan.names_only


def test_other_words_find_only_names_until_the_download_ends():
    model, query = Model(default_model_dir()), Query(words="beach")
    assert plan_search(query, model, has_name_matches=True).names_only
    with pytest.raises(BackboneMissingError):
        plan_search(query, model)
