"""run.py with real venv and pip, on a stand-in project that needs no network."""

import ast
import json
import os
import shutil
import subprocess
import sys

import pytest

PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
dependencies = []
"""
BACKEND = r"""
import os, zipfile

def build_editable(folder, *_, **__):
    if os.path.exists("broken"):
        raise SystemExit("No network")
    with open("installs", "a") as log:
        log.write("x")
    with zipfile.ZipFile(f"{folder}/standin-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("standin.pth", os.getcwd())
        wheel.writestr("standin-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: standin\nVersion: 1\n")
        wheel.writestr("standin-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("standin-1.dist-info/RECORD", "")
    return "standin-1-py3-none-any.whl"
"""
APP = "import json, os, sys; print(json.dumps([os.getcwd(), *sys.argv[1:]])); sys.exit('fail' in sys.argv)"
NO_SYSTEM_PACKAGES = "def missing_packages(testing): pass\ndef offer(packages): pass"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("my checkout")
    shutil.copytree(pytestconfig.rootpath / "packaging", folder / "packaging")
    (folder / "packaging" / "system_packages.py").write_text(NO_SYSTEM_PACKAGES)
    (folder / "pyproject.toml").write_text(PROJECT)
    (folder / "backend.py").write_text(BACKEND)
    (folder / "fashion_browser.py").write_text(APP)
    start(folder)
    return folder


def start(checkout, *arguments):
    command = [sys.executable, checkout / "packaging" / "run.py", *arguments]
    environment = {**os.environ, "PYTHONPATH": ""}  # Or the real package might stand in for the stand-in.
    return subprocess.run(command, cwd=checkout.parent, env=environment, capture_output=True, text=True)


def installs(checkout):
    return len((checkout / "installs").read_text())


def test_a_second_start_installs_nothing_and_passes_everything_on(checkout):
    before = installs(checkout)
    result = start(checkout, "search", "--text", "red; dress", "fail")
    assert json.loads(result.stdout) == [str(checkout.parent), "search", "--text", "red; dress", "fail"]
    assert (result.returncode, result.stderr, installs(checkout)) == (1, "", before)


def test_new_dependencies_are_installed_and_a_failed_install_is_tried_again(checkout):
    (checkout / "pyproject.toml").write_text(PROJECT.replace("dependencies = []", 'dependencies = ["new"]'))
    (checkout / "broken").touch()
    failed = start(checkout)
    (checkout / "broken").unlink()
    assert (failed.returncode, failed.stdout) == (1, "")
    assert failed.stderr.splitlines()[-1].startswith("The install failed")
    before = installs(checkout)
    assert json.loads(start(checkout, "index").stdout)[1:] == ["index"]  # Nothing of pip's is on stdout.
    assert installs(checkout) > before


def test_the_tests_run_every_check_and_name_those_that_failed(checkout):
    (checkout / "importlinter").mkdir()
    (checkout / "importlinter" / "cli.py").write_text("def lint_imports_command(): print('imports')")
    for tool in ("ruff", "mypy", "pytest"):
        script = f"import sys; print('{tool}', *sys.argv[1:]); sys.exit({tool == 'mypy'})"
        (checkout / f"{tool}.py").write_text(script)
    static = ["ruff check .", "ruff format --check .", "mypy", "imports"]
    assert start(checkout, "test", "-x").stdout.splitlines() == ["pytest -x", *static]
    result = start(checkout, "test")
    app, *others = result.stdout.splitlines()
    assert app.startswith("pytest --ignore=tests/training") and others == [*static, "pytest tests/training"]
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "Failed: types.")
    before = installs(checkout)
    assert json.loads(start(checkout, "--with-training").stdout)[1:] == []
    assert installs(checkout) == before


def test_an_old_python_gets_one_sentence(pytestconfig):
    script = pytestconfig.rootpath / "packaging" / "run.py"
    ast.parse(script.read_text("ascii"), feature_version=(3, 4))
    pretend = (
        "import runpy, sys; sys.version_info = (3, 10); runpy.run_path(sys.argv[1], run_name='__main__')"
    )
    result = subprocess.run([sys.executable, "-c", pretend, script], capture_output=True, text=True)
    assert result.returncode == 1
    assert "3.11 or later" in result.stderr
    assert len(result.stderr.splitlines()) == 1
