import numpy as np

from fashion_browser.curation.audit.run import audit_dataset
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue, describe_hit_rate


def test_the_queue_follows_decisions_and_keeps_them(clusters, library, tiny_model):
    source, table = clusters()
    source.categories[[70, 71, 72, 130]] = 0
    queue = ReviewQueue(audit_dataset(source, tiny_model, table))
    session = ReviewSession(source, library)
    shorts, tee = (queue.finding(queue.index_of(row, "category")) for row in (70, 130))
    assert sorted(queue.rows_like(shorts)) == [70, 71, 72]

    session.edit({70: shorts.change}, shorts.about)
    session.keep(tee.about)
    session = ReviewSession(source, library)
    queue.catch_up(session)
    assert (queue.waiting_by_field()["category"], session.decisions) == (2, [True, False])
    queue.refresh(session, session.undo().rows)
    assert (queue.waiting_by_field()["category"], session.decisions) == (3, [True])


def test_a_fault_between_copies_is_mended_from_either_side(clusters, library, tiny_model):
    source, table = clusters()
    source.splits[0], source.splits[70] = "train", "test"
    queue = ReviewQueue(audit_dataset(source, tiny_model, table, [np.array([0, 70])]))
    session = ReviewSession(source, library)
    assert queue.waiting_by_field()["leak"] == 1 <= queue.waiting_by_field()["duplicate"]
    queue.refresh(session, session.edit({70: {"excluded": True}}).rows)
    assert queue.waiting_by_field()["leak"] == 0 == queue.waiting_by_field()["duplicate"]


def test_the_hit_rate_says_when_to_stop():
    assert describe_hit_rate([True]) == ""
    assert describe_hit_rate([True, False, True, True]) == "3 of the last 4 needed a fix."
    assert (
        describe_hit_rate([True] * 32 + [False] * 18)
        == "2 of the last 20 needed a fix: a good place to stop."
    )
