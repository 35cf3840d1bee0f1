"""The docs' Python samples run, their links lead somewhere, and the public names are documented."""

import re

import pytest

import armgemm as ag
from support import ROOT

SAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]


def write_model(path):
    """Stands in for the classifier that the samples load."""
    from onnx_models import Net  # skips the test where onnx is missing

    net = Net()
    x = net.input(1, 3, 224, 224, name="input")
    path.write_bytes(net.proto(net.GlobalMaxPool(net.conv(x, 3, 4, 1))).SerializeToString())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SAMPLE.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_samples_run_and_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    """A page's samples share their names. A comment after a `print` is what it prints."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for sample in SAMPLE.finditer(text):
        if "import onnx\n" in sample[1]:
            pytest.importorskip("onnx")
        if "resnet18.onnx" in sample[1]:
            write_model(tmp_path / "resnet18.onnx")
        lines_above = "\n" * text.count("\n", 0, sample.start(1))
        exec(compile(lines_above + sample[1], page, "exec"), names)
        printed = capsys.readouterr().out.splitlines()
        for promised in re.findall(r"^print\(.*\)  # (.*)", sample[1], re.MULTILINE):
            assert promised in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_a_section_find_its_heading(page):
    for file, anchor in re.findall(r"\]\(([\w./]*)#([\w-]+)\)", page.read_text("utf-8")):
        text = (page.parent / (file or page.name)).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", [name for name in ag.__all__ if not name.startswith("_")])
def test_a_public_name_has_a_docstring_and_a_place_in_the_reference(name):
    assert getattr(ag, name).__doc__
    assert re.search(rf"\b{name}\b", (ROOT / "docs" / "api.md").read_text("utf-8"))
