"""The modelled cores, and the files that describe one to the programs it runs."""

from dataclasses import dataclass
from pathlib import Path

LINE_BYTES = 64
V8_0 = "fp asimd evtstrm crc32 cpuid"
V8_2 = V8_0 + " atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"


@dataclass(frozen=True)
class OutOfOrder:
    """A pipeline that llvm-mca schedules."""

    model: str
    dispatch: int  # micro-ops a cycle; llvm-mca's defaults hold known-good GEMMs far below peak


@dataclass(frozen=True, eq=False)  # hashed by identity, which is quick
class InOrder:
    """A dual-issue pipeline that in_order.py schedules."""

    split_fma: bool  # an FMA takes the adder four cycles after it issues, and ends after eight
    free_halves: bool  # 64-bit vector loads and inserts can pair with 128-bit arithmetic
    store_port: bool  # a load can pair with a store
    latency: tuple[int, int]  # extra cycles for a line from the second cache, and from memory
    streams: int  # that the hardware prefetcher follows
    ahead: int  # lines that it keeps ahead of each
    hints_train: bool  # whether it also follows the lines that software prefetches


@dataclass(frozen=True)
class Core:
    qemu: str
    pipeline: OutOfOrder | InOrder
    midr: int
    features: str
    ghz: float
    cache_kib: tuple[int, int, int]
    # The assumed rates of fills: into L1, L2 and L3, or if in order, from L2 and from memory.
    # Either way, the last is the memory bus.
    bytes_per_cycle: tuple[float, ...]
    peak: dict[str, int]  # multiply-adds a cycle, by precision


CORES = {
    "a53": Core(  # Raspberry Pi 3 B+
        qemu="cortex-a53",
        pipeline=InOrder(
            split_fma=True,
            free_halves=False,
            store_port=False,
            latency=(13, 215),
            streams=2,
            ahead=5,
            hints_train=True,
        ),
        midr=0x410FD034,
        features=V8_0,
        ghz=1.4,
        cache_kib=(32, 512, 0),
        bytes_per_cycle=(8, 1.7),
        peak={"f32": 4, "i8": 4},
    ),
    "a55": Core(  # RK3568, whose 512 KiB L3 is its second level
        qemu="cortex-a76",  # QEMU 7.2 has no Cortex-A55
        pipeline=InOrder(
            split_fma=False,
            free_halves=True,
            store_port=True,
            latency=(32, 300),
            streams=8,
            ahead=8,
            hints_train=False,
        ),
        midr=0x412FD050,
        features=V8_2,
        ghz=2.0,
        cache_kib=(32, 512, 0),
        bytes_per_cycle=(8, 3.15),
        peak={"f32": 4, "f16": 8, "i8": 16},
    ),
    "a72": Core(  # Raspberry Pi 4
        qemu="cortex-a72",
        pipeline=OutOfOrder("cortex-a72", dispatch=4),
        midr=0x410FD083,
        features=V8_0,
        ghz=1.8,
        cache_kib=(32, 1024, 0),
        bytes_per_cycle=(10, 1e9, 2.2),  # with no L3, every miss of L2 is a fill from memory
        peak={"f32": 4, "i8": 8},
    ),
    "a76": Core(  # Raspberry Pi 5, RK3588, Graviton2
        qemu="cortex-a76",
        pipeline=OutOfOrder("neoverse-n1", dispatch=5),
        midr=0x414FD0B1,
        features=V8_2,
        ghz=2.4,
        cache_kib=(64, 512, 2048),
        bytes_per_cycle=(32, 16, 5),
        peak={"f32": 8, "f16": 16, "i8": 32},
    ),
    "v2": Core(  # Graviton4
        qemu="max,sve=off,sme=off",
        pipeline=OutOfOrder("neoverse-v2", dispatch=8),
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
