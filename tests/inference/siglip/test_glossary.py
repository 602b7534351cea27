import pytest

from fashion_browser.inference.siglip.text import spelt_out


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Shirt", "button-up shirt"),
        ("striped shirts in linen", "striped button-up shirt in linen"),
        ("white TANK, ribbed", "white tank top, ribbed"),
        ("tee in red", "t-shirt in red"),
    ],
)
def test_a_trade_term_is_spelt_out(typed, meant):
    assert spelt_out(typed) == meant


@pytest.mark.parametrize(
    "typed",
    [
        "T-Shirt",
        "t shirts",
        "sweatshirt",
        "polo shirt",
        "shirt dresses",
        "tank top",
        "polo neck",
        "teeth",
        "",
    ],
)
def test_a_longer_name_stays_as_typed(typed):
    assert spelt_out(typed) == typed
