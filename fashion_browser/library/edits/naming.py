"""The names that a person types."""

from fashion_browser.datasets.names import label_key, tidy
from fashion_browser.errors import LibraryError
from fashion_browser.translation import _

LONGEST_NAME = 200


def storable(text: str) -> str:
    return text.encode(errors="ignore").decode().replace("\0", "")


def checked_name(name: str) -> str:
    name = tidy(storable(name))
    if not 0 < len(name) <= LONGEST_NAME:
        raise LibraryError(
            _("It needs a name of 1 to {most} characters; type one.").format(most=LONGEST_NAME)
        )
    return name


def namesake(names: dict[int, str], name: str, own: int = 0) -> str | None:
    """Another's name that differs at most in spelling."""
    return next((x for number, x in names.items() if number != own and label_key(x) == label_key(name)), None)
