"""A frozen backbone's output for each training photo, kept on disk between runs."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fashion_browser.files import atomic_write
from fashion_browser.garments import Box
from fashion_browser.locations import cache_dir
from fashion_browser.training.views import View

_MEMORY_BYTES = 1_200_000_000  # Keeps a whole run under 6 GB.
_FILE_OVERHEAD = 1400


@dataclass(frozen=True, eq=False)
class Tokens:
    """In eight bits, with a scale for each channel: half the size of float16."""

    codes: np.ndarray  # (rows, columns, channels) int8
    scales: np.ndarray
    pooled: np.ndarray
    view: View

    @classmethod
    def pack(cls, tokens: np.ndarray, pooled: np.ndarray, view: View) -> "Tokens":
        scales = np.maximum(np.abs(tokens).max(axis=(0, 1)), 1e-6).astype(np.float32) / 127
        return cls(np.rint(tokens / scales).astype(np.int8), scales, pooled, view)

    @property
    def size(self) -> int:
        """Bytes on disk."""
        return self.codes.nbytes + self.scales.nbytes + self.pooled.nbytes + _FILE_OVERHEAD


class TokenCache:
    """Keyed by backbone, photo content and view. The oldest entries make room for new ones."""

    def __init__(self, backbone_key: str) -> None:
        self._root = cache_dir() / "tokens"
        self._folder = self._root / hashlib.sha256(backbone_key.encode()).hexdigest()[:16]
        self._held: dict[str, Tokens] = {}
        self._held_bytes = 0

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Tokens | None:
        if key in self._held:
            return self._held[key]
        try:
            with np.load(self._path(key), allow_pickle=False) as file:
                view = View(Box(*file["region"].tolist()), bool(file["mirrored"]))
                tokens = Tokens(file["codes"], file["scales"], file["pooled"], view)
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            self._path(key).unlink(missing_ok=True)
            return None
        if self._held_bytes + tokens.codes.nbytes <= _MEMORY_BYTES:
            self._held[key] = tokens
            self._held_bytes += tokens.codes.nbytes
        return tokens

    def put(self, key: str, tokens: Tokens) -> None:
        with atomic_write(self._path(key)) as file:
            np.savez(
                file,
                codes=tokens.codes,
                scales=tokens.scales,
                pooled=tokens.pooled,
                region=np.array(tokens.view.region),
                mirrored=tokens.view.mirrored,
            )

    def release_memory(self) -> None:
        self._held.clear()
        self._held_bytes = 0

    def make_room(self, limit: int, new_bytes: int, keep: set[str]) -> None:
        kept = {self._path(key) for key in keep}
        entries: list[tuple[Path, os.stat_result]] = [
            (path, path.stat()) for path in self._root.rglob("*.npz")
        ]
        excess = sum(status.st_size for _, status in entries) + new_bytes - limit
        for path, status in sorted(entries, key=lambda entry: entry[1].st_mtime):
            if excess > 0 and path not in kept:
                path.unlink(missing_ok=True)
                excess -= status.st_size

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.npz"
