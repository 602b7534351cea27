"""How slow work reports back."""

import time
from collections import deque
from collections.abc import Callable

# Called with (done, total). It cancels the work by raising CancelledError.
Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """For callers that show nothing."""


class TimeLeft:
    """Estimates from the recent rate, so that a resumed run's head start doesn't flatter it."""

    def __init__(self, window: int = 200) -> None:
        self._samples: deque[tuple[float, int]] = deque(maxlen=window)

    def update(self, done: int, total: int) -> float | None:
        now = time.monotonic()
        self._samples.append((now, done))
        then, done_then = self._samples[0]
        if done <= done_then:
            return None
        return (total - done) * (now - then) / (done - done_then)


def describe_duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 1:
        return "under a minute"
    if minutes < 90:
        return f"about {minutes} minute{'s' * (minutes > 1)}"
    hours = round(minutes / 60)
    return f"about {hours} hours" if hours < 48 else f"about {round(hours / 24)} days"


def describe_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} KB"
