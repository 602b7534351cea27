"""The licences of everything that a bundle carries, gathered from the packages themselves."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

_LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|thirdpartynotices)(?!.*\.pyc?$)", re.IGNORECASE)
_DEBIAN_TEXTS = Path("/usr/share/common-licenses")
_PREFACE = """\
Fashion Browser includes the work of others, under the terms below.

SigLIP B/16 (google/siglip-base-patch16-224) is copyright Google, under the Apache License 2.0:
https://www.apache.org/licenses/LICENSE-2.0

Qt and PySide6 (The Qt Company), libheif and libde265 (Dirk Farin, struktur AG) are used under the GNU Lesser
General Public License 3: https://www.gnu.org/licenses/lgpl-3.0.html
They are unmodified shared libraries in this folder, and you may replace them with your own builds.
Their source: https://download.qt.io/official_releases/ and https://github.com/strukturag

LibRaw (LibRaw LLC) is used under the GNU Lesser General Public License 2.1, on the same footing:
https://www.libraw.org/download

QtAwesome carries icon fonts: Phosphor (MIT), Font Awesome Free and Elusive Icons (SIL OFL 1.1),
Material Design Icons and Remix Icon (Apache 2.0), and Microsoft's Codicons (CC BY 4.0)."""


def write_notices(out: Path, binaries: Iterable[Path] = ()) -> None:
    """Writes the licences of this Python, its packages, and the Debian packages behind `binaries`."""
    python = [Path(sysconfig.get_path("stdlib"), "LICENSE.txt"), Path(sys.base_prefix, "LICENSE.txt")]
    sections = [_PREFACE, _section(f"Python {sys.version.split()[0]} (PSF-2.0)", python)]
    for package in sorted(metadata.distributions(), key=lambda package: package.name.lower()):
        if package.name not in ("fashion-browser", "pip"):
            files = (
                Path(str(file.locate())) for file in package.files or () if _LICENCE_FILE.match(file.name)
            )
            sections.append(_section(f"{package.name} {package.version} ({_licence_name(package)})", files))
    for name in sorted(set(_debian_packages(binaries))):
        sections.append(_section(name, [Path("/usr/share/doc", name, "copyright")]))
    for name in ("Apache-2.0", "LGPL-3", "GPL-3", "LGPL-2.1"):
        if (_DEBIAN_TEXTS / name).exists():
            sections.append(_section(name, [_DEBIAN_TEXTS / name]))
    out.write_text("\n\n".join(sections) + "\n", "utf-8")


def _section(title: str, files: Iterable[Path]) -> str:
    texts = dict.fromkeys(file.read_text("utf-8", "replace").strip() for file in files if file.is_file())
    return "\n\n".join([f"{'=' * 100}\n{title}", *texts])


def _licence_name(package: metadata.Distribution) -> str:
    fields = package.metadata
    classified = [
        line.split(" :: ")[-1] for line in fields.get_all("Classifier", []) if line.startswith("License")
    ]
    named = fields.get_all("License-Expression") or classified or fields.get_all("License") or ["see below"]
    return ", ".join(name.partition("\n")[0] for name in named)


def _debian_packages(binaries: Iterable[Path]) -> Iterator[str]:
    names = [f"*/{path.name}" for path in binaries if path.parts[1:2] in (("usr",), ("lib",))]
    if names and shutil.which("dpkg-query"):
        found = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True)
        yield from (line.partition(":")[0] for line in found.stdout.splitlines())
