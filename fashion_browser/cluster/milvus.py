"""The connection to Milvus, and the archive's collections.

There is one collection of photos, and one for each search space, since a collection takes few vectors.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.cluster import importing_extra
from fashion_browser.cluster.address import TOKEN_VARIABLE, is_file
from fashion_browser.errors import ClusterError
from fashion_browser.translation import _

os.environ.setdefault("PYTHON_DOTENV_DISABLED", "1")  # Otherwise pymilvus reads any .env above it.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
with importing_extra():
    import grpc
    from pymilvus import DataType, MilvusClient, MilvusException
    from pymilvus.client.types import LoadState

# pymilvus logs whole requests, with tracebacks, for failures that are reported here as one sentence.
for _name in [name for name in logging.root.manager.loggerDict if name.startswith("pymilvus")]:
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)

Row = dict[str, Any]

PHOTOS, PALETTE = "photos", "palette"
# A full server's limits. Milvus Lite is more lenient.
MOST_RESULTS, MOST_ITEMS, LONGEST_TEXT = 16_384, 4_096, 65_535
_ROWS_AT_ONCE = 200  # A request or reply may have 64 MB.
_ANSWER_SECONDS, _WORK_SECONDS = 5, 120
_FACTORY_TOKEN = "root:Milvus"  # Every server starts with it, and Milvus's manual prints it.
_NUMBER = {"datatype": DataType.INT64}
_TEXT = {"datatype": DataType.VARCHAR, "max_length": LONGEST_TEXT}
_FILTERED = {
    **dict.fromkeys(("photo", "stars", "taken", "added"), _NUMBER),
    "marks": {"datatype": DataType.ARRAY, "element_type": DataType.INT64, "max_capacity": MOST_ITEMS},
    "words": _TEXT,
}
_PHOTO_FIELDS = {
    **dict.fromkeys(("publisher", "digest"), _NUMBER),
    **dict.fromkeys(("entry", "thumbnail"), _TEXT),
    "stored": {**_TEXT, "datatype": DataType.ARRAY, "element_type": DataType.VARCHAR, "max_capacity": 256},
}


class AccessRefusedError(ClusterError):
    """The server wants another token."""


class Milvus:
    """A client for the archive's collections. Every failure is a ClusterError."""

    def __init__(self, uri: str, token: str) -> None:
        self.uri, self._token = uri, token
        if is_file(uri):
            with importing_extra():
                import milvus_lite  # noqa: F401
            logging.getLogger("milvus_lite").setLevel(logging.CRITICAL + 1)
            Path(uri).parent.mkdir(parents=True, exist_ok=True)
        with self._explain_errors(connecting=True):
            self._client = MilvusClient(uri, token=token, timeout=_ANSWER_SECONDS, dedicated=True)

    def close(self) -> None:
        self._client.close()

    def lets_anyone_in(self) -> bool:
        """Returns whether the server answers without a token, or was entered with the factory password."""
        if self._token in ("", _FACTORY_TOKEN):
            return True
        try:
            with closing(Milvus(self.uri, "")) as anonymous:
                anonymous.has(PHOTOS)
        except AccessRefusedError:
            return False
        return True

    def has(self, name: str) -> bool:
        """Returns whether a collection exists. Ask this first: it times out in seconds, not minutes."""
        with self._explain_errors(connecting=True):
            return self._client.has_collection(_collection(name), timeout=_ANSWER_SECONDS)

    def create(self, name: str, size: int) -> None:
        """Creates, indexes and loads a collection, or finishes what an interrupted call began."""
        schema = self._client.create_schema()
        schema.add_field("id", DataType.INT64, is_primary=True)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=size)
        for field, options in (_PHOTO_FIELDS if name == PHOTOS else _FILTERED).items():
            schema.add_field(field, **options)
        index = self._client.prepare_index_params()
        index.add_index("vector", "AUTOINDEX", metric_type="L2" if name == PALETTE else "IP")
        if not self.has(name):
            # By default a server answers from a moment ago, and a publisher may miss its own rows.
            self._call(self._client.create_collection, name, schema=schema, consistency_level="Strong")
        if not self._call(self._client.list_indexes, name):
            self._call(self._client.create_index, name, index)
        self.load(name)

    def drop(self, name: str) -> None:
        if self.has(name):
            self._call(self._client.drop_collection, name)

    def size(self, name: str) -> int:
        """Returns the length of a collection's vectors."""
        fields = self._call(self._client.describe_collection, name)["fields"]
        return next(int(field["params"]["dim"]) for field in fields if field["name"] == "vector")

    def load(self, name: str) -> None:
        # Someone who may only read has no right to load.
        if self._call(self._client.get_load_state, name)["state"] != LoadState.Loaded:
            self._call(self._client.load_collection, name)

    def put(self, name: str, rows: Sequence[Row]) -> None:
        for batch in chunks(rows, _ROWS_AT_ONCE):
            self._call(self._client.upsert, name, batch)

    def delete(self, name: str, condition: str) -> None:
        self._call(self._client.delete, name, filter=condition)

    def photos(self, ids: Sequence[int], *fields: str) -> list[Row]:
        batches = chunks(list(ids), _ROWS_AT_ONCE)
        return [row for batch in batches for row in self.first(PHOTOS, f"id in {batch}", len(batch), *fields)]

    def first(self, name: str, condition: str, limit: int, *fields: str) -> list[Row]:
        return list(self._call(self._client.query, name, condition, list(fields), limit=limit))

    def every(self, name: str, condition: str, *fields: str) -> Iterator[Row]:
        pages = self._call(
            self._client.query_iterator, name, MOST_ITEMS, filter=condition, output_fields=[*fields]
        )
        with self._explain_errors():
            while page := pages.next():
                yield from page
            pages.close()

    def count(self, name: str, condition: str) -> int:
        return self._call(self._client.query, name, condition, ["count(*)"])[0]["count(*)"]

    def nearest(self, name: str, vector: np.ndarray, condition: str, limit: int) -> list[int]:
        """Returns the photo id of each of the nearest rows."""
        (hits,) = self._call(self._client.search, name, [vector.tolist()], condition, limit, ["photo"])
        return [hit["entity"]["photo"] for hit in hits]

    def _call(self, method: Callable[..., Any], name: str, *arguments: object, **options: object) -> Any:
        with self._explain_errors():
            return method(_collection(name), *arguments, timeout=_WORK_SECONDS, **options)

    @contextmanager
    def _explain_errors(self, *, connecting: bool = False) -> Iterator[None]:
        """Turns a failure into a ClusterError. The cause is dropped, so that no log can hold the token."""
        try:
            yield
        except (MilvusException, grpc.RpcError, grpc.FutureTimeoutError) as error:
            details = f"{error} {error.__cause__ or ''}"
            if "UNAUTHENTICATED" in details or "PERMISSION_DENIED" in details:
                reason = _(
                    "The archive at {uri} refused access; check the token in the keyring or {variable}."
                )
                raise AccessRefusedError(reason.format(uri=self.uri, variable=TOKEN_VARIABLE)) from None
            if connecting and is_file(self.uri):
                reason = _("The archive {uri} can't be opened; check that no other program is using it.")
            elif connecting or "UNAVAILABLE" in details or "DEADLINE_EXCEEDED" in details:
                reason = _("The archive at {uri} doesn't answer; check its address, and that it is running.")
            else:
                reason = _("The archive at {uri} failed, saying “{cause}”; try again, or see its log.")
            cause = " ".join((details.replace(self._token, "…") if self._token else details).split())[:200]
            raise ClusterError(reason.format(uri=self.uri, cause=cause)) from None


def _collection(name: str) -> str:
    return f"fashion_browser_{name}"
