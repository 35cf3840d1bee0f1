"""The docs' Python samples run, and the public names are documented."""

import re

import pytest

import armgemm as ag
from support import ROOT

SAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SAMPLE.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_samples_run_and_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    """A page's samples share their names. A comment after a `print` is what it prints."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for sample in SAMPLE.finditer(text):
        lines_above = "\n" * text.count("\n", 0, sample.start(1))
        exec(compile(lines_above + sample[1], page, "exec"), names)
        printed = capsys.readouterr().out.splitlines()
        for promised in re.findall(r"^print\(.*\)  # (.*)", sample[1], re.MULTILINE):
            assert promised in printed


@pytest.mark.parametrize("name", [name for name in ag.__all__ if not name.startswith("_")])
def test_a_public_name_has_a_docstring_and_a_place_in_the_reference(name):
    assert getattr(ag, name).__doc__
    assert re.search(rf"\b{name}\b", (ROOT / "docs" / "api.md").read_text("utf-8"))
