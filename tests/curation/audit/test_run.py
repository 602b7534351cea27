import numpy as np

from fashion_browser.curation.audit import run
from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.audit.run import AuditRun
from fashion_browser.curation.edits.changes import DatasetEdits


def test_the_queue_fills_as_photos_are_analysed_and_a_second_run_analyses_none(
    demo_dataset, tiny_model, library, monkeypatch
):
    monkeypatch.setattr(run, "_BATCH", 4)
    monkeypatch.setattr(run, "_FEWEST_TO_JUDGE", 8)
    dataset, changes = demo_dataset.take(range(20)), {}
    first = AuditRun(dataset, tiny_model, library.features, lambda: DatasetEdits(dataset, changes))
    early = next(first.analyse_with_audits())
    assert len(np.unique(early.entries["row"])) == 8 and first.unanalysed == 12

    changes |= {0: {"excluded": True}, 1: {"category": "Poncho"}}
    first.features.collect()
    second = AuditRun(dataset, tiny_model, library.features, lambda: DatasetEdits(dataset, changes))
    assert second.unanalysed == 0
    audit = second.audit()
    assert np.unique(audit.entries["row"]).tolist() == list(range(1, 20))
    categories = audit.choices[CATEGORY_TARGET]
    assert categories.names[categories.given[1]] == "Poncho"
