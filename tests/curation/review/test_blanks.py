import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET
from fashion_browser.curation.audit.run import audit_dataset
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.datasets.dataset import UNKNOWN

PATTERN, TAGS = range(2)


def test_blanks_come_after_wrong_labels_and_the_sure_ones_are_filled_at_once(clusters, library, tiny_model):
    source, table = clusters()
    truth, untagged = source.categories.copy(), np.flatnonzero(source.attributes[:, 3] == 1)[-1]
    source.categories[::9], source.categories[70] = UNKNOWN, 0
    source.attributes[[1, 2], :2], source.attributes[untagged, 2:] = UNKNOWN, UNKNOWN
    table.vectors[0] = table.vectors[[1, 61, 121]].mean(axis=0)
    audit = audit_dataset(source, tiny_model, table)
    queue, session = ReviewQueue(audit), ReviewSession(source, library)
    blanks = queue.blanks
    assert audit.entries["row"][0] == 70 and not audit.suspects["blank"].any()
    assert (blanks.counts()[CATEGORY_TARGET], blanks.counts()[PATTERN]) == (20, 2) and blanks.counts()[TAGS]
    assert blanks.agreement(CATEGORY_TARGET, 0.8) > 0.98

    queue.refresh(session, blanks.filling(blanks.indices(CATEGORY_TARGET, 0.8))(session).rows)
    filled = session.edits.dataset
    assert np.flatnonzero(filled.categories != truth).tolist() == [0, 70]
    assert np.flatnonzero(filled.model_labelled).tolist() == list(range(9, 180, 9))
    assert blanks.counts()[CATEGORY_TARGET] == 1

    blanks.filling(blanks.indices(TAGS))(session)
    assert UNKNOWN not in session.edits.dataset.attributes[untagged]


def test_the_models_other_groups_are_offered_and_ask_nothing_of_a_photo(clusters, library, tiny_model):
    source, table = clusters((10, 10))
    queue, session = ReviewQueue(audit_dataset(source, tiny_model, table)), ReviewSession(source, library)
    columns = list(queue.blanks.counts())
    assert columns and all(map(queue.blanks.is_new, columns)) and not queue.has_blanks
    assert queue.first_finding(0, whole_photo=True) is None
    indices = queue.blanks.indices(columns[0])
    first = queue.finding(indices[0])
    queue.refresh(session, queue.blanks.filling(indices)(session).rows)
    assert first.name != "pattern" and first.suggested in session.labels(first.row).attributes[first.name]
    assert session.labels(first.row).model_labelled and list(queue.blanks.counts()) == columns[1:]
