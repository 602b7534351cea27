"""YOLO's detection, segmentation and pose labels: a text file for each photo, and a list of classes.

The classes are in Ultralytics' data.yaml, or in a plain list as Darknet, labelImg and Label Studio save it.
"""

from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.formats.yolo import read, write
from fashion_browser.translation import N_

FORMAT = Format(
    "yolo",
    N_("YOLO"),
    read.read,
    write.write,
    (*read.YAML_SUFFIXES, ".txt", ".names", ".data", ".labels"),
    read.is_description,
    read.find,
    holds=frozenset({"categories"}),
)
