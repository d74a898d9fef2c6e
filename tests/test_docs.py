"""The manual's examples run, it leaves out no setting or option, and its links hold."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel
from typer.main import get_command

from stormrec.cli.app import app
from stormrec.settings import Settings
from stormrec.settings.counters import Counter, Ratio, Trend

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def run_commands(block):
    for command, shown in re.findall(r"^\$ stormrec (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
        arguments = [sys.executable, "-m", "stormrec.cli", *shlex.split(command)]
        printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text()], ids=lambda page: page.name
)
def test_examples(page):
    names = {}
    for language, title, block in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(block)
        elif language == "console":
            run_commands(block)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
            names = test.globs


def test_every_setting_is_described():
    text = "".join(page.read_text() for page in PAGES)
    sections = [field.annotation for field in Settings.model_fields.values()]
    for section in [*sections, Counter, Ratio, Trend]:
        if isinstance(section, type) and issubclass(section, BaseModel):
            for key in section.model_fields:
                assert re.search(rf"`(\w+\.)?{key}[` ]", text), f"{section.__name__}.{key}"


def words_of(group):
    for name, command in getattr(group, "commands", {}).items():
        options = [word for p in command.params for word in (*p.opts, *p.secondary_opts)]
        yield from [name, *(word for word in options if word[0] == "-"), *words_of(command)]


def test_every_command_and_option_is_described():
    code = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "cli.md").read_text()))
    words = set(words_of(get_command(app)))
    assert "--port-offset" in words
    assert words <= set(code.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
