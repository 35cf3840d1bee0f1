"""The C sources keep to the order that docs/architecture.md gives them."""

import re
from graphlib import TopologicalSorter

from support import ROOT

SOURCES = ROOT / "src_c"


def includes():
    """What each module includes. A module is a header with its source file, as in `conv/direct`."""
    found = {}
    for path in SOURCES.rglob("*.[ch]"):
        module = path.relative_to(SOURCES).with_suffix("").as_posix()
        included = re.findall(r'^#include "(.+/.+)\.h"', path.read_text("utf-8"), re.MULTILINE)
        found.setdefault(module, set()).update(set(included) - {module})
    return found


def test_a_folder_includes_only_those_below_it():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    order = [*re.findall(r"^\| .*`src_c/(\w+)/` \|", page, re.MULTILINE), "include"]
    assert sorted(order) == sorted(folder.name for folder in SOURCES.iterdir() if folder.is_dir())
    for module, included in includes().items():
        allowed = order[order.index(module.split("/")[0]) :]
        assert [name for name in included if name.split("/")[0] not in allowed] == [], module


def test_no_modules_depend_on_each_other_in_a_circle():
    order = list(TopologicalSorter(includes()).static_order())  # which names any circle
    assert order.index("conv/direct") < order.index("conv/winograd")
