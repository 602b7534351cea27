from fashion_browser.curation.review.open_photo import known_spelling, parse_attribute


def test_typed_labels_take_the_datasets_spelling(clusters):
    schema = clusters((1,))[0].schema
    assert known_spelling("  V neck ", ("crew", "v_neck")) == "v_neck"
    assert known_spelling(" Robe  d’été", ("crew",)) == "Robe d’été"
    typed = [parse_attribute(text, schema) for text in ("FLORAL", "Pattern: paisley", "1:1 copy")]
    assert [(group.name, name) for group, name in typed] == [
        ("pattern", "floral"),
        ("pattern", "paisley"),
        ("tags", "1:1 copy"),
    ]
