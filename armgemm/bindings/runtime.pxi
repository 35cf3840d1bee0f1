# Threads and the CPU.

MAX_THREADS = AG_MAX_THREADS

CpuInfo = namedtuple("CpuInfo", "architecture isa isas features threads", module=__name__)
CpuInfo.__doc__ = """What `cpu_info` returns.

Attributes
----------
architecture : "aarch64", "x86_64", "arm" or "other"
isa : str
    The instruction set in use, which ARMGEMM_ISA caps.
isas : tuple of str
    All that this CPU can run, slowest first.
features : tuple of str
    Those of the CPU's features that matter to the kernels.
threads : int
    As `get_num_threads`.
"""


def set_num_threads(n):
    """Sets the most threads that one call uses, from 1 to 256. Results do not depend on it."""
    check(ag_set_num_threads(to_int(n, "the number of threads")))


def get_num_threads():
    """The most threads that one call uses.

    It starts as ARMGEMM_NUM_THREADS, else OMP_NUM_THREADS, else the cores this process may use.
    """
    return ag_get_num_threads()


def cpu_info():
    """Describes the CPU, the kernels in use and the thread count, as a `CpuInfo`."""
    cdef ag_cpu_info info
    check(ag_get_cpu_info(&info))
    isas, features = tuple(str(info.isas).split()), tuple(str(info.features).split())
    return CpuInfo(info.architecture, info.isa, isas, features, ag_get_num_threads())


def omitted_isas():
    """The instruction sets that this build lacks because its compiler was too old for them."""
    return tuple(str(ag_omitted_isas()).split())
