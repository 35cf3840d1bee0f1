"""The C library alone, with warnings as errors, under each compiler, sanitizer and platform.

These take minutes, so they run only under `pytest -m toolchains`. `.ci/run` lists their needs.
"""

import os
import struct
import subprocess
import sys

import pytest

import armgemm as ag
from building import C_TESTS, EXAMPLE, WARNINGS, assert_example_runs, run
from support import ROOT

pytestmark = pytest.mark.toolchains

CLANG = os.environ.get("CLANG", "clang")
# Ten times as quick to compile, for builds that test linking rather than kernels.
UNOPTIMIZED = ["-O0", "-Dalways_inline="]
CORTEX_A53 = ["qemu-aarch64", "-cpu", "cortex-a53"]


def cmake_build(source, folder, *options):
    run("cmake", "-S", source, "-B", folder, f"-DCMAKE_C_FLAGS={' '.join(WARNINGS)}", *options)
    run("cmake", "--build", folder, "--parallel", os.cpu_count())


def assert_fuzzes(*command, cases, isa):
    report = run(*command, "-n", cases, ARMGEMM_ISA=isa)
    assert f" {isa}: {cases} cases, 0 faults" in report


def zig_build(target, program, *options):
    """With no build system: every source file, and no flags of ours."""
    includes = [f"-I{ROOT / folder}" for folder in ("src_c", "src_c/include")]
    sources = [*sorted(ROOT.glob("src_c/**/*.c")), C_TESTS]
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", target]
    flags = ["-std=c11", "-O2", "-g0", *WARNINGS, *options, *includes]
    run(*compiler, *flags, *sources, "-o", program)
    return program


@pytest.mark.parametrize(
    ("compiler", "shared", "library"),
    [("gcc", "OFF", "libarmgemm.a"), (CLANG, "ON", "libarmgemm.so")],
)
def test_cmake_installs_for_find_package_and_pkg_config(compiler, shared, library, tmp_path):
    build, prefix, isa = tmp_path / "build", tmp_path / "prefix", ag.cpu_info().isa
    options = f"-DCMAKE_C_COMPILER={compiler}", f"-DBUILD_SHARED_LIBS={shared}"
    cmake_build(ROOT, build, *options, "-DARMGEMM_BUILD_TESTS=ON")
    run("ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error")
    run("cmake", "--install", build, "--prefix", prefix)
    (installed,) = prefix.rglob(library)

    cmake_build(EXAMPLE.parent, tmp_path / "app", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_example_runs(tmp_path / "app" / "camera", isa=isa)

    search = {"PKG_CONFIG_PATH": str(installed.parent / "pkgconfig")}
    assert run("pkg-config", "--modversion", "armgemm", **search).strip() == ag.__version__
    flags = run("pkg-config", "--cflags", "--libs", "armgemm", **search).split()
    run("cc", EXAMPLE, *flags, "-o", tmp_path / "camera")
    assert_example_runs(tmp_path / "camera", isa=isa, LD_LIBRARY_PATH=str(installed.parent))


def sanitized_build(folder, sanitizers):
    cmake_build(ROOT, folder, f"-DARMGEMM_SANITIZE={sanitizers}", "-DARMGEMM_BUILD_TESTS=ON")
    # Older sanitizers cannot start under the wider address randomization of newer kernels. A
    # container may forbid turning it off.
    fixed = ["setarch", "--addr-no-randomize"]
    allowed = subprocess.run([*fixed, "true"], capture_output=True).returncode == 0
    return lambda program: [*fixed * allowed, folder / program]


def test_under_the_address_and_undefined_behavior_sanitizers(tmp_path):
    command = sanitized_build(tmp_path, "address,undefined,float-cast-overflow")
    for index, isa in enumerate(ag.cpu_info().isas):
        run(*command("test_api"), ARMGEMM_ISA=isa)
        assert_fuzzes(*command("fuzz"), "-s", 1000 * index, cases=240, isa=isa)
    run(*command("test_failures"))
    run(*command("test_threads"))


def test_under_the_thread_sanitizer(tmp_path):
    command = sanitized_build(tmp_path, "thread")
    run(*command("test_api"))
    run(*command("test_threads"))
    assert_fuzzes(*command("fuzz"), cases=120, isa=ag.cpu_info().isa)


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aarch64")
    toolchain = f"-DCMAKE_TOOLCHAIN_FILE={ROOT / 'cmake' / 'aarch64-linux-gnu.cmake'}"
    static = "-DCMAKE_EXE_LINKER_FLAGS=-static"
    cmake_build(ROOT, folder, toolchain, static, "-DARMGEMM_BUILD_TESTS=ON")
    return folder


def test_the_toolchain_file_makes_static_aarch64_programs(aarch64):
    assert "aarch64 neon: " in run("ctest", "--test-dir", aarch64, "--verbose", "-R", "test_api")
    assert_example_runs(*CORTEX_A53, aarch64 / "camera", isa="neon")


@pytest.mark.parametrize(
    ("cpu", "isa"), [("cortex-a53", "neon"), ("cortex-a76", "neon-dot"), ("max", "neon-i8mm")]
)
def test_random_calls_on_each_arm_instruction_set(aarch64, cpu, isa):
    assert_fuzzes("qemu-aarch64", "-cpu", cpu, aarch64 / "fuzz", cases=240, isa=isa)


def test_aarch64_with_musl(tmp_path):
    program = zig_build("aarch64-linux-musl", tmp_path / "test_api")
    assert "aarch64 neon: " in run(*CORTEX_A53, program)


def test_32_bit_armv7(tmp_path):
    program = zig_build("arm-linux-musleabihf", tmp_path / "test_api", "-mcpu=cortex_a7")
    assert "arm scalar: " in run("qemu-arm", "-cpu", "cortex-a7", program)


def test_macos_compiles_and_links(tmp_path):
    header = zig_build("aarch64-macos", tmp_path / "test_api", *UNOPTIMIZED).read_bytes()[:8]
    assert struct.unpack("<II", header) == (0xFEEDFACF, 0x0100000C)  # 64-bit Mach-O, for arm64
