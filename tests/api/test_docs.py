import re
import runpy
from pathlib import Path

import pytest

import simgap

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_world_renders():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/worlds.md").read_text("utf-8"), re.S)
    exec(code, {})
    assert simgap.check("crates").objects == {"crate": 4}


def test_the_example_with_an_own_module_learns(capsys):
    runpy.run_path(str(ROOT / "examples/own_module.py"))
    assert float(capsys.readouterr().out.split()[1]) > 15  # one class everywhere scores under 7


def test_the_example_comparison_finds_the_blur(capsys):
    runpy.run_path(str(ROOT / "examples/compare_sets.py"))
    assert capsys.readouterr().out.startswith("blur: ")
