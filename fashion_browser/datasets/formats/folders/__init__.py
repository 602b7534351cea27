"""One folder a class, with or without train, val and test above them: what no other format claims."""

from fashion_browser.datasets.formats.folders import read, write
from fashion_browser.datasets.formats.format import Format
from fashion_browser.translation import N_

FORMAT = Format("folders", N_("One folder a class"), read.read, write.write, unit="photo")
