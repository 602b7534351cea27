"""The label formats. Each has one module, which recognises, reads and writes it."""

from fashion_browser.datasets.formats import (
    anno_fine,
    coco,
    cvat,
    deepfashion,
    deepfashion2,
    folders,
    label_studio,
    labelme,
    sheet,
    voc,
    yolo,
)

# Where two formats would claim a file or a folder, the earlier has it.
FORMATS = {
    format.name: format
    for format in (
        label_studio.FORMAT,
        sheet.CSV,
        sheet.TSV,
        sheet.XLSX,
        sheet.JSON_LINES,
        sheet.JSON_ARRAY,
        coco.COCO,
        coco.FASHIONPEDIA,
        anno_fine.FORMAT,
        deepfashion.FORMAT,
        yolo.FORMAT,
        voc.FORMAT,
        cvat.FORMAT,
        deepfashion2.FORMAT,
        labelme.FORMAT,
        folders.FORMAT,
    )
}
