"""The C library alone, with warnings as errors, under each compiler, sanitizer and platform.

These take minutes, so they run only under `pytest -m toolchains`. `.ci/run` lists their needs.
It always runs those marked `quick` or `sanitizers`, and the others in a full run.
"""

import os
import re
import struct
import subprocess
import sys

import pytest

import armgemm as ag
from building import C_TESTS, EXAMPLE, FLAGS, SOURCES, WARNINGS, assert_example_runs, run
from support import ONNX_TESTS, ROOT

pytestmark = pytest.mark.toolchains

CLANG = os.environ.get("CLANG", "clang")
OLD_CLANG = "clang-14"  # Debian 12's own, which is too old for SMMLA
CROSS_GCC = "aarch64-linux-gnu-gcc"
# What Yocto and Buildroot add to every build, beside -mcpu.
HARDENING = ["-D_FORTIFY_SOURCE=2", "-fstack-protector-strong", "-Wformat-security"]
# Ten times as quick to compile, for builds that test linking rather than kernels.
UNOPTIMIZED = ["-O0", "-Dalways_inline="]
CORTEX_A53 = ["qemu-aarch64", "-cpu", "cortex-a53"]


def cmake_build(source, folder, *options, flags=()):
    all_flags = " ".join([*WARNINGS, *flags])
    run("cmake", "-S", source, "-B", folder, f"-DCMAKE_C_FLAGS={all_flags}", *options)
    run("cmake", "--build", folder, "--parallel", os.cpu_count())


def assert_fuzzes(*command, cases, isa):
    report = run(*command, "-n", cases, ARMGEMM_ISA=isa)
    assert f" {isa}: {cases} cases, 0 faults" in report


def zig_build(target, program, *options):
    """With no build system: every source file, and no flags of ours."""
    sources = [*sorted(SOURCES.rglob("*.c")), C_TESTS]
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", target]
    flags = [*FLAGS, "-O2", "-g0", *options]
    run(*compiler, *flags, *sources, "-o", program)
    return program


@pytest.mark.parametrize(
    ("compiler", "tuning", "shared", "library"),
    [
        ("gcc", ["-march=native", *HARDENING], "OFF", "libarmgemm.a"),
        (CLANG, [], "ON", "libarmgemm.so"),
    ],
    ids=["gcc", "clang"],
)
def test_cmake_installs_for_find_package_and_pkg_config(
    compiler, tuning, shared, library, tmp_path
):
    build, prefix, isa = tmp_path / "build", tmp_path / "prefix", ag.cpu_info().isa
    options = f"-DCMAKE_C_COMPILER={compiler}", f"-DBUILD_SHARED_LIBS={shared}"
    cmake_build(ROOT, build, *options, "-DARMGEMM_BUILD_TESTS=ON", flags=tuning)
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

    plugin = tmp_path / "plugin.so"
    run("cc", "-shared", "-fPIC", C_TESTS.parent / "plugin.c", *flags, "-o", plugin)
    run(build / "test_unloading", plugin, LD_LIBRARY_PATH=str(installed.parent))


def without_randomization():
    """Older sanitizers cannot start under the wider address randomization of newer kernels."""
    prefix = ["setarch", "--addr-no-randomize"]
    allowed = subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if allowed else []  # a container may forbid it


def sanitized_build(folder, sanitizers):
    cmake_build(ROOT, folder, f"-DARMGEMM_SANITIZE={sanitizers}", "-DARMGEMM_BUILD_TESTS=ON")
    return folder


@pytest.fixture(scope="module")
def asan(tmp_path_factory):
    return sanitized_build(tmp_path_factory.mktemp("asan"), "address,undefined,float-cast-overflow")


@pytest.mark.sanitizers
def test_c_under_the_address_and_undefined_behavior_sanitizers(asan):
    prefix = without_randomization()
    for index, isa in enumerate(ag.cpu_info().isas):
        run(*prefix, asan / "test_api", ARMGEMM_ISA=isa)
        assert_fuzzes(*prefix, asan / "fuzz", "-s", 1000 * index, cases=240, isa=isa)
    run(*prefix, asan / "test_failures")
    run(*prefix, asan / "test_threads")
    run(*prefix, asan / "test_unloading", asan / "libplugin.so")


@pytest.mark.sanitizers
def test_models_from_c_under_the_sanitizers(asan, tmp_path):
    """Here LeakSanitizer finds what a failed allocation leaves behind."""
    from model_programs import assert_model_api_passes, assert_sessions_pass  # which need onnx

    prefix = without_randomization()
    assert_model_api_passes(*prefix, asan / "test_model_api", folder=tmp_path)
    assert_sessions_pass(*prefix, asan / "test_sessions", folder=tmp_path)


@pytest.mark.sanitizers
def test_models_under_the_address_and_undefined_behavior_sanitizers(asan, monkeypatch):
    """A preloaded library of the same name takes the place of the package's own."""
    monkeypatch.chdir(ROOT / "tests")  # in the root, the unbuilt sources would hide the package
    library = asan / "libarmgemm.so"
    archive = "-Wl,--whole-archive", asan / "libarmgemm.a", "-Wl,--no-whole-archive"
    linking = "-shared", "-fsanitize=address,undefined", "-Wl,-soname,libarmgemm.so"
    run("cc", *linking, *archive, "-lm", "-o", library)
    # ASan must come first, and must see libstdc++ at once to handle onnxruntime's exceptions.
    runtimes = [
        run("cc", f"-print-file-name={name}").strip() for name in ("libasan.so", "libstdc++.so")
    ]
    variables = {
        "LD_PRELOAD": " ".join([*runtimes, str(library)]),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",  # Python never frees some
    }
    python = *without_randomization(), sys.executable

    maps = run(*python, "-c", "import armgemm; print(open('/proc/self/maps').read())", **variables)
    assert set(re.findall(r"\S*libarmgemm\.so", maps)) == {str(library)}
    # pytest would lose a sanitizer's report if it captured the file descriptor.
    options = "-m", "kernels", "-x", "--capture=sys", "-p", "no:cacheprovider"
    run(*python, "-m", "pytest", *options, *sorted(ROOT.glob(ONNX_TESTS)), **variables)
    run(*python, "-m", "agm_fuzz", "--cases", 2500, **variables)


def test_under_the_thread_sanitizer(tmp_path):
    tsan, prefix = sanitized_build(tmp_path, "thread"), without_randomization()
    run(*prefix, tsan / "test_api")
    run(*prefix, tsan / "test_threads")
    assert_fuzzes(*prefix, tsan / "fuzz", cases=120, isa=ag.cpu_info().isa)


def test_scratch_is_freed_safely_after_the_thread_local_variables(tmp_path):
    runtime = [SOURCES / "runtime" / name for name in ("memory.c", "error.c")]
    program = tmp_path / "thread_exit"
    sources = C_TESTS.parent / "thread_exit.c", *runtime
    run(CLANG, *FLAGS, "-femulated-tls", *sources, "-pthread", "-o", program)
    # glibc then overwrites all memory that is freed.
    run(program, MALLOC_PERTURB_="165", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")


@pytest.mark.parametrize("compiler", [pytest.param("gcc", marks=pytest.mark.quick), CLANG])
@pytest.mark.parametrize(
    "option", ["-ffast-math", "-ffinite-math-only", "-funsafe-math-optimizations"]
)
def test_options_that_change_the_arithmetic_are_refused(compiler, option):
    command = [compiler, *FLAGS, option, "-fsyntax-only", SOURCES / "targets" / "scalar.c"]
    with pytest.raises(AssertionError, match=r"wrong results.*-fno-fast-math"):
        run(*command)
    run(*command, "-fno-fast-math")


@pytest.mark.parametrize(
    "option",
    [
        pytest.param("-mcpu=cortex-a76", marks=pytest.mark.quick),
        "-mcpu=neoverse-v1",
        "-march=armv8-a+crc",
        "-march=armv9-a -Wno-error",  # GCC 12 warns that its own pragma redefines __ARM_ARCH
    ],
)
def test_the_kernels_of_extensions_compile_whatever_cpu_is_named(option):
    """GCC refuses to inline across a mismatch of features even at -O0, which is much quicker."""
    targets = [path for path in SOURCES.glob("targets/*.c") if '"arch=' in path.read_text()]
    assert targets
    for path in targets:
        run(CROSS_GCC, *FLAGS, *option.split(), "-O0", "-c", path, "-o", os.devnull)


@pytest.mark.quick
def test_armv6_needs_no_library_for_its_atomics(tmp_path):
    """32-bit Raspberry Pi OS compiles for ARMv6. Debian's compiler for it needs to be told."""
    users = [path for path in SOURCES.rglob("*.c") if "atomic" in path.read_text().lower()]
    assert users
    for path in users:
        output = tmp_path / f"{path.stem}.o"
        run("arm-linux-gnueabihf-gcc", *FLAGS, "-march=armv6+fp", "-marm", "-c", path, "-o", output)
        assert not re.findall(r"__(?:atomic|sync)_\w+", run("nm", "--undefined-only", output)), path


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory):
    """With the flags of a Yocto build for a Raspberry Pi 3. The wheel is built with none."""
    folder = tmp_path_factory.mktemp("aarch64")
    toolchain = f"-DCMAKE_TOOLCHAIN_FILE={ROOT / 'cmake' / 'aarch64-linux-gnu.cmake'}"
    static = "-DCMAKE_EXE_LINKER_FLAGS=-static -Wl,--fatal-warnings"
    flags = ["-mcpu=cortex-a53+crypto", "-mbranch-protection=standard", *HARDENING]
    cmake_build(ROOT, folder, toolchain, static, "-DARMGEMM_BUILD_TESTS=ON", flags=flags)
    return folder


def test_the_toolchain_file_makes_static_aarch64_programs(aarch64):
    assert "aarch64 neon: " in run("ctest", "--test-dir", aarch64, "--verbose", "-R", "test_api")
    assert_example_runs(*CORTEX_A53, aarch64 / "camera", isa="neon")


@pytest.mark.parametrize(
    ("cpu", "isa"), [("cortex-a53", "neon"), ("cortex-a76", "neon-dot"), ("max", "neon-i8mm")]
)
def test_random_calls_on_each_arm_instruction_set(aarch64, cpu, isa):
    assert_fuzzes("qemu-aarch64", "-cpu", cpu, aarch64 / "fuzz", cases=240, isa=isa)


def test_an_old_clang_builds_all_but_smmla_and_says_so(tmp_path):
    system = "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_EXE_LINKER_FLAGS=-static"
    compiler = f"-DCMAKE_C_COMPILER={OLD_CLANG}", "-DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu"
    cmake_build(ROOT, tmp_path, *system, *compiler, "-DARMGEMM_BUILD_TESTS=ON")
    newest_cpu = "qemu-aarch64", "-cpu", "max"
    report = run(*newest_cpu, tmp_path / "test_api", ARMGEMM_ISA="neon-i8mm")
    assert "aarch64 neon-dot: " in report
    assert "omitted: neon-i8mm" in report
    assert_fuzzes(*newest_cpu, tmp_path / "fuzz", cases=240, isa="neon-dot")
    assert "aarch64 neon: " in run(*CORTEX_A53, tmp_path / "test_api")


@pytest.mark.zig
def test_aarch64_with_musl(tmp_path):
    program = zig_build("aarch64-linux-musl", tmp_path / "test_api")
    assert "aarch64 neon: " in run(*CORTEX_A53, program)


@pytest.mark.zig
def test_32_bit_armv7(tmp_path):
    program = zig_build("arm-linux-musleabihf", tmp_path / "test_api", "-mcpu=cortex_a7")
    assert "arm scalar: " in run("qemu-arm", "-cpu", "cortex-a7", program)


@pytest.mark.zig
def test_macos_compiles_and_links(tmp_path):
    header = zig_build("aarch64-macos", tmp_path / "test_api", *UNOPTIMIZED).read_bytes()[:8]
    assert struct.unpack("<II", header) == (0xFEEDFACF, 0x0100000C)  # 64-bit Mach-O, for arm64
