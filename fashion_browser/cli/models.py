"""The `models` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fashion_browser.cli.options import BackboneOption, ForceOption, JsonOption, open_model, with_subcommands
from fashion_browser.cli.output import print_json, print_table, say
from fashion_browser.inference import store

_Name = Annotated[str, Argument(metavar="MODEL", help="A key or a name, as “models list” shows.")]


def list_(as_json: JsonOption = False) -> None:
    """Show every model, and which is in use."""
    active = store.active_model_dir()
    records = [
        {
            "key": model.key,
            "name": model.name,
            "active": model.folder == active,
            "folder": model.folder,
            "terms": model.card.terms if model.card else [],
            "training": model.card and model.card.training.model_dump(),
            "scores": model.card.scores if model.card else {},
        }
        for model in store.list_models()
    ]
    if as_json:
        for record in records:
            print_json(record)
    else:
        rows = [("in use" if r["active"] else "", r["key"], r["name"], r["folder"]) for r in records]
        print_table(("", "Key", "Name", "Folder"), rows)


def use(name: _Name) -> None:
    """Make a model the active one. A model's folder is imported first."""
    known = name in (model.key for model in store.list_models())
    model = store.import_model(Path(name)) if not known and Path(name).exists() else store.find_model(name)
    store.activate(model)
    say(f"“{model.name}” is in use; “fashion-browser index” or the window brings the library up to date.")


def import_(source: Annotated[Path, Argument(help="A model's folder, or an exported .zip.")]) -> None:
    """Add a model to the list."""
    model = store.import_model(source)
    say(f"Imported “{model.name}” as {model.key}.")


def export(
    name: _Name,
    out: Annotated[Path, Option(metavar="FILE", help="A .zip to import, or one self-contained .onnx.")],
    force: ForceOption = False,
    backbone_dir: BackboneOption = None,
) -> None:
    """Write a model to one file."""
    model = open_model(store.find_model(name).folder, backbone_dir, fetch=out.suffix.lower() == ".onnx")
    say(f"Wrote {store.export_model(model.folder, out.absolute(), backbone_dir, force=force)}.")


def remove(
    name: _Name,
    force: Annotated[bool, Option("--force", help="Even if a library still searches with it.")] = False,
) -> None:
    """Delete a model that you trained or imported."""
    from fashion_browser.library.library import remove_unless_needed

    model = store.find_model(name)
    if force:
        store.remove_model(model)
    else:
        remove_unless_needed(model, open_model(None, fetch=False))
    say(f"Removed “{model.name}”.")


models = with_subcommands(list_, use, import_, export, remove)


@models.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        list_(as_json)
