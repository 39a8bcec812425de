"""The manual's code blocks and the examples run as written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_code_blocks_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code, shown in BLOCK.findall(page.read_text("utf-8")):
        if "import torch" in code:
            pytest.importorskip("torch")
        exec(code, names)
        assert capsys.readouterr().out == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text("utf-8")


def test_the_quickstart_agrees_with_its_loop(capsys):
    runpy.run_path(ROOT / "examples/quickstart.py")
    ours, loops = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[-2:])
    assert ours == pytest.approx(loops, rel=1e-10)


@pytest.mark.parametrize("name", ["stopping_or_penalty", "implicit_penalty", "rolling_refit"])
def test_examples_report_numbers(name, capsys):
    runpy.run_path(ROOT / f"examples/{name}.py")
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed)
    assert "nan" not in printed
