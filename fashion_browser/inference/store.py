"""The models that this user has, and which of them is active."""

import json
import re
import shutil
import tempfile
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

from fashion_browser.errors import ModelError
from fashion_browser.files import write_atomically
from fashion_browser.inference.card import (
    CARD_FILE,
    LANDMARKS_FILE,
    MODEL_FILES,
    ModelCard,
    damaged,
    read_card,
)
from fashion_browser.locations import data_dir, shipped_dir
from fashion_browser.outputs import output_file
from fashion_browser.translation import _

DEFAULT, COMMERCIAL = "default", "commercial"
_MODEL_CONTENTS = (CARD_FILE, "MODEL_CARD.md", *MODEL_FILES)
_LARGEST_FILE = 2**31  # The limit of the ONNX format.


@dataclass(frozen=True)
class StoredModel:
    key: str  # DEFAULT, COMMERCIAL, or the name of its folder. Empty for one that lies elsewhere.
    folder: Path
    added: datetime
    card: ModelCard | None  # None where it can't be read.

    @property
    def name(self) -> str:
        return self.card.name if self.card else _("{name} (damaged)", name=self.key)

    @property
    def listed(self) -> bool:
        return bool(self.key)

    @property
    def shipped(self) -> bool:
        return self.key in (DEFAULT, COMMERCIAL)


def default_model_dir() -> Path:
    return shipped_dir("models")


def commercial_model_dir() -> Path:
    return shipped_dir("models") / COMMERCIAL


def active_model_dir() -> Path:
    try:
        return _folder_of(json.loads(_choice_file().read_bytes())["active"])
    except FileNotFoundError:
        return default_model_dir()
    except (OSError, ValueError, LookupError, TypeError) as error:
        # Falling back could put a model with other terms to work unnoticed.
        raise ModelError(
            _(
                "{path} is damaged; choose a model again with “fashion-browser models use”.",
                path=_choice_file(),
            )
        ) from error


def has_chosen_model() -> bool:
    return _choice_file().exists()


def list_models(also: Path | None = None) -> list[StoredModel]:
    """Returns the shipped models, then the user's, oldest first, then the one in `also` if it is another."""
    folders = [folder for folder in _user_dir().glob("[!.]*") if folder.is_dir()]
    keys = [key for key in (DEFAULT, COMMERCIAL) if (_folder_of(key) / CARD_FILE).exists()]
    keys += [folder.name for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime_ns)]
    models = [_stored_model(key) for key in keys]
    if also and also.is_dir() and also not in [model.folder for model in models]:
        models.append(_stored_model("", also))
    return models


def find_model(name: str) -> StoredModel:
    """Finds a model by its key, or by its name where no other model has that name."""
    models = list_models()
    named = [model for model in models if model.name.casefold() == name.casefold()]
    matches = [model for model in models if model.key == name] or named
    if len(matches) != 1:
        keys = ", ".join(model.key for model in matches or models)
        if matches:
            reason = _("Several models are called “{name}”; give one of: {keys}.")
        else:
            reason = _("No model is called “{name}”; give one of: {keys}.")
        raise ModelError(reason.format(name=name, keys=keys))
    return matches[0]


def activate(model: StoredModel) -> None:
    _checked_card(model.folder)
    write_atomically(_choice_file(), json.dumps({"version": 1, "active": model.key}).encode())


def import_model(source: Path) -> StoredModel:
    """Copies a model's files from a folder or an exported .zip into the list, if the model opens."""
    _user_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=_user_dir()) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        if source.is_dir() or source.name == CARD_FILE:
            for file in _files_of(source if source.is_dir() else source.parent):
                shutil.copyfile(file, draft / file.name)
        else:
            _unpack(source, draft)
        try:
            card = _checked_card(draft)
        except ModelError as error:
            raise ModelError(str(error).replace(str(draft), str(source))) from error
        if twin := next((model for model in list_models() if _is_intact_copy(model, card)), None):
            return twin
        key = _free_key(card.name)
        draft.rename(_folder_of(key))
    return _stored_model(key)


def export_model(folder: Path, out: Path, backbone_dir: Path | None = None, *, force: bool = False) -> Path:
    """Writes one self-contained graph if `out` ends in .onnx, and otherwise a .zip to import elsewhere."""
    _checked_card(folder)
    if out.suffix.lower() == ".onnx":
        from fashion_browser.inference.single_file import single_file

        with output_file(out, force=force) as draft:
            draft.write_bytes(single_file(folder, backbone_dir))
        return out
    out = out if out.suffix.lower() == ".zip" else out.with_name(f"{out.name}.zip")
    with (
        output_file(out, force=force) as draft,
        zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive,
    ):
        for path in _files_of(folder):
            archive.write(path, path.name)
    return out


def remove_model(model: StoredModel) -> None:
    if model.shipped:
        raise ModelError(_("“{name}” comes with the program, and can't be removed.", name=model.name))
    if model.folder == active_model_dir():
        raise ModelError(
            _("“{name}” is in use; switch to another model before removing it.", name=model.name)
        )
    shutil.rmtree(model.folder)


def _user_dir() -> Path:
    return data_dir().absolute() / "models"


def _choice_file() -> Path:
    return data_dir() / "active-model.json"


def _folder_of(key: str) -> Path:
    return {DEFAULT: default_model_dir(), COMMERCIAL: commercial_model_dir()}.get(key) or _user_dir() / key


def _stored_model(key: str, elsewhere: Path | None = None) -> StoredModel:
    folder = elsewhere or _folder_of(key)
    added = datetime.fromtimestamp(folder.stat().st_mtime)
    with suppress(ModelError):
        return StoredModel(key, folder, added, read_card(folder))
    return StoredModel(key, folder, added, None)


def _free_key(name: str) -> str:
    stem = re.sub(r"[\W_]+", "-", name.casefold())[:40].strip("-") or "model"
    # The number also keeps a key clear of the shipped ones, and of names that Windows reserves.
    return next(key for number in count(1) if not _folder_of(key := f"{stem}-{number}").exists())


def _checked_card(folder: Path) -> ModelCard:
    """Returns a model's card, after opening the model to check its files."""
    from fashion_browser.inference.model import Model
    from fashion_browser.inference.runtime import GraphError

    model = Model(folder)
    try:
        model.landmark_finder.session  # noqa: B018
    except GraphError as error:
        raise damaged(folder, LANDMARKS_FILE) from error
    return model.card


def _is_intact_copy(model: StoredModel, card: ModelCard) -> bool:
    with suppress(ModelError):
        return model.card == card == _checked_card(model.folder)
    return False


def _files_of(folder: Path) -> list[Path]:
    return [folder / name for name in _MODEL_CONTENTS if (folder / name).is_file()]


def _unpack(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            # A folder that someone zipped has its name in front of every file.
            cards = [name for name in archive.namelist() if name.rpartition("/")[2] == CARD_FILE]
            prefix = min(cards, key=len).removesuffix(CARD_FILE)
            for name in _MODEL_CONTENTS:
                if prefix + name not in archive.namelist():
                    continue
                if archive.getinfo(prefix + name).file_size > _LARGEST_FILE:
                    raise ModelError(
                        _(
                            "{name} in {source} is over the limit of 2 GB; choose another model.",
                            name=name,
                            source=source,
                        )
                    )
                with archive.open(prefix + name) as packed, (folder / name).open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except (FileNotFoundError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise ModelError(
            _(
                "{source} is not a model; choose a model's folder, or a .zip exported from Fashion Browser.",
                source=source,
            )
        ) from error
