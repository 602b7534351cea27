"""Shares the cores between background work and the photo that a user is waiting for."""

import ctypes
import gc
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_BACKGROUND_NICENESS = 10
# Set by the window. A command's work is what its user is waiting for.
window_comes_first = threading.Event()


def cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lower_thread_priority() -> None:
    """Lets the window come before this thread. Only Linux can do that without slowing the whole process."""
    if window_comes_first.is_set() and sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _BACKGROUND_NICENESS)


def on_all_cores(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Generator[Result, None, None]:
    """Yields `work` of each item in order, taking only a few items ahead. Close the generator to stop."""
    ahead: deque[Future[Result]] = deque()
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads, "photo-worker", lower_thread_priority)
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) >= 3 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class Priority:
    """Holds background work back while urgent work runs."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._urgent = 0

    @contextmanager
    def urgent(self) -> Iterator[None]:
        with self._changed:
            self._urgent += 1
        try:
            yield
        finally:
            with self._changed:
                self._urgent -= 1
                self._changed.notify_all()

    def wait_for_urgent(self) -> None:
        """Returns once nothing urgent is running."""
        with self._changed:
            self._changed.wait_for(lambda: not self._urgent)


@contextmanager
def importing() -> Iterator[None]:
    """Keeps the garbage collector from what the block imports, which is never garbage."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def return_freed_memory() -> None:
    """Returns freed memory to the system, which glibc would keep for the thread that allocated it."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # Another C library.
            ctypes.CDLL(None).malloc_trim(0)
