import os
import subprocess
import sys

import pytest
from PySide6.QtWidgets import QMenu

from fashion_browser.ui import preferences

# In a process of its own, since Qt reads the system's language once.
SAY = """
from fashion_browser.ui.app import application
from PySide6.QtWidgets import QDialogButtonBox
from fashion_browser.ui.menus import apply_language
from fashion_browser.translation import _

apply_language(application("offscreen"))
box = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
print(_("Browse"), box.buttons()[0].text())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the environment doesn't set the language")
@pytest.mark.parametrize(
    ("system", "chosen", "said"),
    [("zh_CN", "system", "浏览 取消"), ("zh_CN", "en", "Browse Cancel"), ("de_DE", "zh_CN", "浏览 取消")],
)
def test_the_setting_comes_before_the_system_s_language_for_qt_too(system, chosen, said):
    preferences.remember("language", chosen)
    environment = os.environ | {"LANGUAGE": system, "PYTHONIOENCODING": "utf-8"}
    output = subprocess.check_output([sys.executable, "-c", SAY], env=environment, encoding="utf-8")
    assert output.strip() == said


def test_the_menu_remembers_a_language_and_answers_in_it(open_window, context):
    window = open_window(context)
    menu = next(menu for menu in window.findChildren(QMenu) if menu.title() == "Language")
    system, _english, chinese = menu.actions()
    assert system.isChecked()
    chinese.trigger()
    assert preferences.recall("language", "") == "zh_CN"
    assert "下次启动" in list(window.notices.cards.values())[-1].text
