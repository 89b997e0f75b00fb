"""The Python examples and `cutline` commands in the README and the manual run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cutline._cli.cli import app

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = [
    pytest.param(command.replace("\\\n", " "), id=page.name)
    for page in PAGES
    for command in re.findall(r"```sh\ncutline ([^`]*)```", page.read_text(encoding="utf-8"))
]


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize("command", COMMANDS)
def test_commands_succeed(command):
    run = CliRunner().invoke(app, shlex.split(command))

    assert run.exit_code == 0, run.output or repr(run.exception)


@pytest.mark.usefixtures("beside_examples")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples_run(page):
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}

    for block in BLOCK.finditer(text):
        # Padded, so that a traceback gives the line in the page.
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(code, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []
