"""Words that mean one thing in the clothing trade, and more to a text encoder that learned from the web."""

import re

_MEANINGS = {
    "shirt": "button-up shirt",
    "tee": "t-shirt",
    "tank": "tank top",
    "polo": "polo shirt",
    "bomber": "bomber jacket",
    "jumper": "sweater",
}
_TERMS = "|".join(_MEANINGS)
# Next to one of these, a term is part of a longer name: "polo shirt", "shirt dress", "polo neck".
_BEFORE, _AFTER = f"{_TERMS}|t|sweat|rugby|football|henley", f"{_TERMS}|top|dress|jacket|neck|collar"
_NAME = re.compile(
    rf"\b(?:(?:{_BEFORE})[ -](?:{_TERMS})|(?:{_TERMS})[ -](?:{_AFTER})|({_TERMS}))(?:e?s)?\b", re.IGNORECASE
)


def spelt_out(words: str) -> str:
    return _NAME.sub(lambda name: _MEANINGS.get((name[1] or "").casefold(), name[0]), words)
