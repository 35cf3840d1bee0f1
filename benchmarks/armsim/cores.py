"""The modelled cores, and the files that describe one to the programs it runs."""

from dataclasses import dataclass
from pathlib import Path

LINE_BYTES = 64
V8_0 = "fp asimd evtstrm crc32 cpuid"
V8_2 = V8_0 + " atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"


@dataclass(frozen=True)
class Core:
    qemu: str
    pipeline: str  # llvm-mca's scheduling model
    dispatch: int  # micro-ops a cycle; llvm-mca's defaults hold known-good GEMMs far below peak
    midr: int
    features: str
    ghz: float
    cache_kib: tuple[int, int, int]
    bytes_per_cycle: tuple[float, float, float]  # assumed rate of fills into L1, L2 and L3
    peak: dict[str, int]  # multiply-adds a cycle, by precision


CORES = {
    "a72": Core(  # Raspberry Pi 4
        qemu="cortex-a72",
        pipeline="cortex-a72",
        dispatch=4,
        midr=0x410FD083,
        features=V8_0,
        ghz=1.8,
        cache_kib=(32, 1024, 0),
        bytes_per_cycle=(10, 1e9, 2.2),  # with no L3, every miss of L2 is a fill from memory
        peak={"f32": 4, "i8": 8},
    ),
    "a76": Core(  # Raspberry Pi 5, RK3588, Graviton2
        qemu="cortex-a76",
        pipeline="neoverse-n1",
        dispatch=5,
        midr=0x414FD0B1,
        features=V8_2,
        ghz=2.4,
        cache_kib=(64, 512, 2048),
        bytes_per_cycle=(32, 16, 5),
        peak={"f32": 8, "f16": 16, "i8": 32},
    ),
    "v2": Core(  # Graviton4
        qemu="max,sve=off,sme=off",
        pipeline="neoverse-v2",
        dispatch=8,
        midr=0x410FD4F1,
        features=V8_2 + " asimdfhm i8mm bf16",
        ghz=2.8,
        cache_kib=(64, 2048, 32768),
        bytes_per_cycle=(48, 16, 10),
        peak={"f32": 16, "f16": 32, "i8": 128},
    ),
}


def describe(core: Core, root: Path) -> None:
    """Writes under ``root`` the /proc and /sys files from which libraries pick their kernels."""
    cpus = root / "sys/devices/system/cpu"
    cpus.mkdir(parents=True)
    for name in ("possible", "present", "online", "kernel_max"):
        (cpus / name).write_text("255\n" if name == "kernel_max" else "0\n")
    for index, kib in enumerate(filter(None, (core.cache_kib[0], *core.cache_kib))):
        cache = cpus / f"cpu0/cache/index{index}"
        cache.mkdir(parents=True)
        facts = {
            "level": max(index, 1),
            "type": ("Data", "Instruction", "Unified")[min(index, 2)],
            "size": f"{kib}K",
            "shared_cpu_map": 1,
            "shared_cpu_list": 0,
            "coherency_line_size": LINE_BYTES,
        }
        for name, value in facts.items():
            (cache / name).write_text(f"{value}\n")
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text(
        f"processor\t: 0\nFeatures\t: {core.features}\nCPU implementer\t: 0x41\n"
        f"CPU architecture: 8\nCPU variant\t: {core.midr >> 20 & 15:#x}\n"
        f"CPU part\t: {core.midr >> 4 & 0xFFF:#x}\nCPU revision\t: {core.midr & 15}\n\n"
    )
