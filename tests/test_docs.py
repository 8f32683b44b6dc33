"""The manual's examples run and print what it says, and its links lead somewhere."""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import pspunn
from pspunn import limits
from pspunn.cli.app import run_command

ROOT = Path(__file__).parents[1]
PATTERNS = ["README.md", "docs/*.md", "examples/README.md", "pspunn/**/README.md"]
PAGES = [page for pattern in PATTERNS for page in sorted(ROOT.glob(pattern))]
NUMBER = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?"


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def words_and_numbers(text):
    words = re.sub("─+", "", re.sub(NUMBER, "#", text)).split()
    return words, [float(number) for number in re.findall(NUMBER, text)]


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands_print_what_the_page_shows(capsys, page):
    """If a better fit has changed the output, run examples/refresh_readme.py."""
    sessions = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    steps = "".join(sessions).split("$ ")[1:]
    assert len(steps) >= 2
    for step in steps:
        command, _, shown = step.partition("\n")
        program, *arguments = shlex.split(command)
        assert program == "pspunn"
        if arguments[0] == "fit":  # the folds would take five times as long
            arguments = [word for word in arguments if not re.search(r"^--report|\.html$", word)]
            arguments += ["--folds", "0"]
            shown = re.sub(r"Held out .*?(?=Fitted on)", "", shown, flags=re.S)
        assert run_command(arguments) == 0
        words, numbers = words_and_numbers(capsys.readouterr().out)
        shown_words, shown_numbers = words_and_numbers(shown)
        assert words == shown_words
        assert numbers == pytest.approx(shown_numbers, rel=0.02)  # processors round differently


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/method.md", "docs/python.md", "docs/your-formula.md", "docs/intervals.md"],
)
def test_python_examples(page):
    results = doctest.testfile(str(ROOT / page), module_relative=False, encoding="utf-8")
    assert results.attempted
    assert not results.failed


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize("name", sorted(set(pspunn.__all__) - {"InputError", "load_results"}))
def test_docstring_examples(name):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(pspunn, name), name, globs={}):
        runner.run(example)
    assert runner.tries
    assert not runner.failures


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


def test_the_page_on_limits_lists_them_all():
    page = (ROOT / "docs/performance.md").read_text("utf-8")
    stated = re.findall(r"\| ([\d,e]+) \|$", page, re.M)
    actual = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    assert sorted(float(value.replace(",", "")) for value in stated) == sorted(actual)


def test_the_reference_is_that_of_the_docstrings():
    """If a docstring has changed, run docs/write_reference.py."""
    writer = runpy.run_path(str(ROOT / "docs/write_reference.py"))
    assert writer["page"]() == writer["PAGE"].read_text("utf-8")
