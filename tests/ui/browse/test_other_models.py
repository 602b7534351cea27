"""Users train models of every shape, and Browse has to make sense with each."""

import hashlib
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from fashion_browser.garments import AttributeGroup, LabelSchema, display_name
from fashion_browser.inference.card import CLASSIFIER_FILE, Calibration, write_card
from fashion_browser.inference.model import Model
from fashion_browser.wording import label_text

WEAVES = LabelSchema(
    groups=tuple(
        AttributeGroup(group, tuple(f"{group}_{number}" for number in range(200)), exclusive=False)
        for group in ("texture", "fabric", "shape", "part", "style")
    )
)


def random_classifier(inputs, schema):
    rng, nodes, weights = np.random.default_rng(0), [], []
    outputs = {"categories": len(schema.categories), "attributes": len(schema.attributes)}
    for name, size in outputs.items():
        weights.append(
            numpy_helper.from_array(rng.normal(size=(inputs, size)).astype("f"), f"{name}_weights")
        )
        nodes.append(helper.make_node("MatMul", ["vectors", f"{name}_weights"], [f"{name}_logits"]))
        nodes.append(helper.make_node("Sigmoid", [f"{name}_logits"], [name]))
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("vectors", *outputs)]
    graph = helper.make_graph(nodes, "random", ends[:1], ends[1:], weights)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


@pytest.fixture
def model_with(tiny_model, tmp_path):
    """The tiny model under other labels."""

    def relabel(schema):
        folder, card = shutil.copytree(tiny_model.folder, tmp_path / "model"), tiny_model.card
        graph = random_classifier(card.layout.learned.stop, schema).SerializeToString()
        (folder / CLASSIFIER_FILE).write_bytes(graph)
        files = card.files | {CLASSIFIER_FILE: hashlib.sha256(graph).hexdigest()}
        changes = {"labels": schema, "calibration": Calibration(), "files": files}
        write_card(folder, card.model_copy(update=changes))
        return Model(folder)

    return relabel


def test_with_no_text_encoder_words_find_names_or_say_why_not(browser):
    box = browser.page.search_bar.box
    assert "no text encoder" in box.placeholderText()
    browser.enter(box, "something for a wedding")
    assert browser.page.results.empty.isVisible()
    assert "no text encoder" in browser.page.results.empty.text.text()
    assert browser.notices == []


def test_a_thousand_attributes_and_no_categories_stay_usable(open_browser, photos, model_with):
    browser = open_browser(photos, model=model_with(WEAVES))
    filters, everything = browser.page.sidebar.filters, browser.shown
    sections = [filters.tree.topLevelItem(row) for row in range(filters.tree.topLevelItemCount())]
    assert [section.text(0) for section in sections] == [group.name.capitalize() for group in WEAVES.groups]
    assert all(section.childCount() == 7 and "more" in section.child(6).text(0) for section in sections)
    assert browser.grid.caption(0).title == everything[0].name

    browser.click_photo(0)
    tags = sorted(browser.panel.photo.analysis.shown_attributes, key=lambda tag: -tag.score)
    assert len(browser.tags) <= 25 < len(tags)
    browser.click(browser.panel.tags.lines["Texture"][-1])
    assert set(browser.tags) > {display_name(tag.name) for tag in tags[:50]}

    browser.enter(filters.finder, display_name(tags[-1].name).upper())
    promised = filters.tree.counts["attributes", tags[-1].name]
    browser.click_row(filters.tree, ("attributes", tags[-1].name))
    assert everything[0] in browser.shown
    assert len(browser.shown) == promised


def test_a_new_model_retags_the_grid_and_keeps_the_user_s_tags(browser, model_with):
    browser.click_photo(0)
    browser.enter(browser.panel.tags.field, "mine")
    browser.click(browser.tags[label_text(browser.records[0].category)])

    browser.context.set_model(model_with(LabelSchema(("Gilet", "Jupe"))))
    browser.until(lambda: len(browser.shown) == 24 and browser.grid.caption(1).title in ("Gilet", "Jupe"))
    browser.click_photo(0)
    assert browser.tags["mine"].strong
