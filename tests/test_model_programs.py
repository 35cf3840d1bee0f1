"""Saved models from C, with the header and the library of the installed package."""

from building import C_TESTS, build_on_package, needs_compiler
from model_programs import assert_model_api_passes, assert_sessions_pass
from support import linux_only

pytestmark = needs_compiler
COMPILER = ["cc", "-std=c11", "-pthread"]


def test_the_calls_for_models(tmp_path):
    program = build_on_package(COMPILER, C_TESTS.parent / "test_model_api.c", tmp_path / "api")
    assert_model_api_passes(program, folder=tmp_path)


@linux_only
def test_a_session_allocates_only_in_its_first_run_and_may_fail_to(tmp_path):
    source = C_TESTS.parent / "test_sessions.c"
    program = build_on_package(COMPILER, source, tmp_path / "sessions", "-ldl")
    assert_sessions_pass(program, folder=tmp_path)
