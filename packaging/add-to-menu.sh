#!/bin/sh
# Puts the bundle that holds this script in the desktop's menu. Run it again after moving the folder.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
share=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$share/applications" "$share/icons/hicolor/512x512/apps"
cp "$here/_internal/fashion_browser/resources/icons/fashion-browser.png" "$share/icons/hicolor/512x512/apps/"
# The folder goes in Path, which needs no quoting, whatever its name.
{
    sed 's|^Exec=|Exec=env ./|' "$here/fashion-browser.desktop"
    printf 'Path=%s\n' "$here"
} >"$share/applications/fashion-browser.desktop"
echo "Fashion Browser is now in the applications menu."
