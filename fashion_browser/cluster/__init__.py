"""Beyond one machine: indexing on Ray, and a shared archive in Milvus. It needs the `cluster` extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from fashion_browser.errors import ClusterError
from fashion_browser.translation import _


@contextmanager
def importing_extra() -> Iterator[None]:
    """Turns a failed import into a message that names the extra to install."""
    try:
        yield
    except ImportError as error:
        reason = _("This needs {name}, which isn't installed; install Fashion Browser's “cluster” extra.")
        raise ClusterError(reason.format(name=error.name)) from error
