"""The stored formats. A released script never changes: a new format is a new script at the end."""

from fashion_browser.library.storage.formats import format_1, format_2

CATALOG_FILE = "catalog.sqlite"
FEATURES_FILE = "features.sqlite"

CATALOG = (format_1.CATALOG, format_2.CATALOG)
FEATURES = (format_1.FEATURES, format_2.FEATURES)
