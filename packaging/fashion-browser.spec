# PyInstaller's recipe for Linux, macOS and Windows. bundle.py runs it.
import importlib.util
import shutil
import sys
import sysconfig
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules, copy_metadata

from fashion_browser import __version__
from fashion_browser.errors import FashionBrowserError
from fashion_browser.inference import sam
from fashion_browser.inference.siglip import weights

sys.path.append(SPECPATH)
from notices import write_notices

HERE = Path(SPECPATH)
ROOT = HERE.parent
SITE = Path(sysconfig.get_path("platlib"))
NAME = "fashion-browser"
ICON = ROOT / "resources" / "icons" / f"{NAME}.png"
TRAINING = ["torch", "torchvision", "transformers"]
CODECS = collect_submodules("imagecodecs")  # It imports each by name, when first used.
# Imported by name, and with data or a compiled module of their own.
CODECS += [*collect_submodules("chardet"), *(path.name.partition(".")[0] for path in SITE.glob("*__mypyc.*"))]
CODEC_DATA = collect_data_files("chardet")
CLUSTER = ["ray", "pymilvus", "milvus_lite", "grpc", "keyring", "pyarrow"]
UNUSED = ["tkinter", "matplotlib", "pandas", "sklearn", "cleanlab", "pytest", "IPython", "readline"]
DROPPABLE = {
    "CFBundleTypeName": "Photos and folders",
    "CFBundleTypeRole": "Viewer",
    "LSHandlerRank": "Alternate",
    "LSItemContentTypes": ["public.image", "public.folder"],
}
MACOS, WINDOWS = sys.platform == "darwin", sys.platform == "win32"


def app_modules():
    """Returns the app's modules. Commands are imported by name, which PyInstaller can't follow."""
    paths = (path.relative_to(ROOT).with_suffix("") for path in (ROOT / "fashion_browser").rglob("*.py"))
    parts = (path.parts for path in paths if path.parts[1] not in ("training", "research"))
    return [".".join(names).removesuffix(".__init__") for names in parts]


def backbone_files():
    try:
        if not weights.is_ready():
            print(f"Downloading the backbone into {weights.weights_dir()}", file=sys.stderr)
            weights.download()
        sam.download()
        folder = "fashion_browser/models/siglip"
        files = [(weights.checked_file(name), folder) for name in weights.PUBLISHED.files]
        return [*files, (sam.checkpoint(), f"{folder}/{sam.PUBLISHED.subfolder}")]
    except FashionBrowserError as error:
        sys.exit(str(error))


def executable(analysis, archive, name, *, console):
    icon = str(ICON) if MACOS or WINDOWS else None
    return EXE(archive, analysis.scripts, name=name, console=console, icon=icon, exclude_binaries=True, upx=False)


shipped = [(ROOT / name, f"fashion_browser/{name}") for name in ("models", "resources")]
app = Analysis(
    [HERE / "bundled_app.py"],
    datas=[*shipped, *CODEC_DATA, *backbone_files()],
    binaries=collect_dynamic_libs("faiss"),  # PyInstaller has no hook for FAISS.
    hiddenimports=[
        *app_modules(),
        *collect_submodules("faiss", lambda name: "swigfaiss" in name),
        *CODECS,
    ],
    excludes=[*TRAINING, *CLUSTER, *UNUSED, "fashion_browser.training"],
)
app_archive = PYZ(app.pure)
analyses, programs = [app], [executable(app, app_archive, NAME, console=not (MACOS or WINDOWS))]
if WINDOWS:  # A windowed program there can't print.
    programs.append(executable(app, app_archive, f"{NAME}-cli", console=True))

if all(map(importlib.util.find_spec, TRAINING)):
    trainer = Analysis(
        [HERE / "bundled_trainer.py"],
        datas=[*CODEC_DATA, *(file for name in TRAINING for file in copy_metadata(name))],
        binaries=collect_dynamic_libs("torchvision", search_patterns=["*.so", "*.pyd", "*.dll", "*.dylib"]),
        hiddenimports=[
            *collect_submodules("transformers.models.siglip"),
            *CODECS,
        ],
        excludes=["PySide6", "pyqtgraph", "qtawesome", "faiss", *UNUSED],
    )
    analyses.append(trainer)
    programs.append(executable(trainer, PYZ(trainer.pure), f"{NAME}-trainer", console=True))

binaries = [entry for analysis in analyses for entry in analysis.binaries]
datas = [entry for analysis in analyses for entry in analysis.datas]
notices = Path(workpath) / "THIRD-PARTY-NOTICES.txt"
write_notices(notices, [Path(source) for _, source, kind in binaries if kind == "BINARY"])
terms = [ROOT / "LICENSE", ROOT / "NOTICE.md", notices]
if MACOS:
    datas += [(path.name, str(path), "DATA") for path in terms]
folder = COLLECT(*programs, binaries, datas, name=NAME, upx=False)

if MACOS:
    BUNDLE(
        folder,
        name="Fashion Browser.app",
        icon=str(ICON),
        bundle_identifier="app.fashion-browser",
        version=__version__,
        # PyInstaller would take these from the last program, which may be the trainer.
        info_plist={
            "CFBundleExecutable": NAME,
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [DROPPABLE],
        },
    )
else:
    menu_entry = [] if WINDOWS else [HERE / f"{NAME}.desktop", HERE / "add-to-menu.sh"]
    for path in (*terms, *menu_entry):
        shutil.copy(path, Path(DISTPATH) / NAME)
