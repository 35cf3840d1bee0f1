"""Hooks that fail unexpected skips, so that a missing package cannot switch tests off unseen.

They act only if ARMGEMM_TEST_EXPECTED_SKIPS is set. Each of its lines is a regular expression for
a reason to skip that is allowed. If it is empty, none is.
"""

import os
import re

import pytest


def fail_if_unexpected(report):
    expected = os.environ.get("ARMGEMM_TEST_EXPECTED_SKIPS")
    if expected is None or not report.skipped or hasattr(report, "wasxfail"):
        return report
    path, line, reason = report.longrepr
    if not any(re.search(pattern, reason) for pattern in expected.splitlines() if pattern):
        report.outcome = "failed"
        report.longrepr = f"{path}:{line}: unexpected skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_unexpected((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)  # outermost, so that an xfail is already marked
def pytest_runtest_makereport():
    return fail_if_unexpected((yield))
