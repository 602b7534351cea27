"""Progress reports and time estimates for slow work."""

import time
from collections import deque
from collections.abc import Callable

# Called with (done, total). It cancels the work by raising CancelledError.
Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """Ignores a progress report."""


class TimeLeft:
    """Estimates the time left from the recent rate, so that a resumed run's head start doesn't count."""

    def __init__(self, window: int = 200) -> None:
        self._samples: deque[tuple[float, int]] = deque(maxlen=window)

    def update(self, done: int, total: int) -> float | None:
        """Returns the seconds left, or None until the work has advanced."""
        now = time.monotonic()
        self._samples.append((now, done))
        then, done_then = self._samples[0]
        if done <= done_then:
            return None
        return (total - done) * (now - then) / (done - done_then)
