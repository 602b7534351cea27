"""The ways into a lesson."""

import numpy as np

from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.views import View
from fashion_browser.ui.browse.teaching.view import TEACH, LessonView


def add_teaching(browse: Browse) -> None:
    commands, navigator, library = browse.commands, browse.navigator, browse.context.library
    worker = browse.context.worker(browse.page)

    def filtered_tag() -> str:
        tags = navigator.place.filters.tags
        return next(iter(tags)) if len(tags) == 1 else ""

    def open_lesson(name: str) -> None:
        navigator.visit(navigator.place.afresh(view=TEACH, topic=name))

    def from_examples(ids: np.ndarray) -> None:
        def opened(_result: object) -> None:
            browse.context.library_changed.emit()
            open_lesson(name)

        pieces, prompt = browse.target_pieces(), _("Your word for what they share, such as “puff sleeve”:")
        if name := dialogs.ask_text(browse.page, _("Find more like these"), prompt, filtered_tag()) or "":
            worker.queue(lambda _task: library.tags.add(ids, name, pieces=pieces), opened)

    def find_more() -> None:
        if (ids := browse.target_ids()) is not None:
            from_examples(ids)
        else:
            open_lesson(filtered_tag())

    def forget(name: str) -> None:
        said = _("“{tag}” is now only where you put it.").format(tag=name)
        browse.edits.apply(lambda: library.teaching.forget(name), said)

    def note_taught() -> None:
        def note(names: list[str]) -> None:
            taught[:] = names

        worker.latest(lambda _task: library.teaching.names(), note)

    taught: list[str] = []
    browse.refreshed.connect(note_taught)
    note_taught()
    browse.views.add(
        View(
            TEACH,
            _("Lesson"),
            "graduation-cap",
            lambda: LessonView(browse),
            applies=lambda place: place.view == TEACH and place.topic and not place.is_search,
            listed=False,
            wide=True,
        )
    )
    commands.add(
        "edit/tags photo/find",
        commands.when(
            lambda: browse.target_ids() is not None or filtered_tag(),
            _("Find more like these…"),
            find_more,
            "Ctrl+Shift+T",
            "graduation-cap",
        ),
    )
    commands.add(
        "tag",
        commands.on(lambda: commands.tag, _("Find more like these"), open_lesson),
        commands.on(
            lambda: commands.tag if commands.tag in taught else None, _("Stop predicting it"), forget
        ),
    )
