"""The demo and the documented examples print what they should."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = ["docs/theory.md"]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_shows_what_its_code_prints(page, capsys):
    examples = re.findall(r"```python\n([^`]*)```\n\n```text\n([^`]*)```", (ROOT / page).read_text(encoding="utf-8"))
    assert examples
    for code, output in examples:
        exec(code, {})
        assert capsys.readouterr().out == output


def test_the_demo(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"), run_name="__main__")
    assert re.findall(r"exact count +(\S+)", capsys.readouterr().out) == ["12,963", "1,048,576"]
