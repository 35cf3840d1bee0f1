"""The guard that CI puts on skipped tests."""

import pytest

from support import ROOT, native_only, run_python

pytestmark = native_only

SKIPS = {
    "module": "pytest.skip('no widget', allow_module_level=True)",
    "mark": "@pytest.mark.skip('no widget')\ndef test_it(): pass",
    "call": "def test_it(): pytest.skip('no widget')",
}


@pytest.mark.parametrize("kind", SKIPS)
def test_only_a_listed_reason_may_skip(kind, tmp_path):
    (tmp_path / "test_skipping.py").write_text(f"import pytest\n{SKIPS[kind]}\n")
    (tmp_path / "test_passing.py").write_text("def test_it(): pass\n")

    def run_expecting(reasons):
        variables = {"PYTHONPATH": str(ROOT / "tests"), "ARMGEMM_TEST_EXPECTED_SKIPS": reasons}
        return run_python("-m", "pytest", "-p", "skips", cwd=tmp_path, **variables)

    assert "1 passed, 1 skipped" in run_expecting("no gadget\nno w.dget")
    with pytest.raises(AssertionError, match=r"unexpected skip: .*no widget"):
        run_expecting("no gadget\n\n")
