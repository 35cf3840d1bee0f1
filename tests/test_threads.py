import itertools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armgemm as ag
from catalogue import CATALOGUE, LARGE
from support import EMULATED_CPU, ROOT, linux_only, native_only, run_python


def test_the_thread_count_reads_back():
    ag.set_num_threads(np.int64(5))
    assert ag.get_num_threads() == ag.cpu_info().threads == 5


@native_only
@pytest.mark.parametrize(
    ("ours", "openmp", "expected"), [("5", None, 5), (None, "7", 7), ("5", "7", 5)]
)
def test_environment_variables_set_the_thread_count(ours, openmp, expected):
    code = "import armgemm; print(armgemm.get_num_threads())"
    assert int(run_python("-c", code, ARMGEMM_NUM_THREADS=ours, OMP_NUM_THREADS=openmp)) == expected


def test_each_thread_gets_its_own_error_message(draw):
    def fail(depth):
        for _ in range(50):
            with pytest.raises(ValueError, match=str(depth)):
                ag.matmul(np.zeros((1, depth), draw.dtype), np.zeros((2, 2), draw.dtype))

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(fail, range(101, 109)))


@pytest.mark.parametrize(
    "name", ["matmul", "dense", "winograd", "max_pool", "correlation", "slice", "slice_grad"]
)
def test_other_threads_run_during_a_call(draw, name):
    case = LARGE[name](draw)
    out = case.run()
    layer = case.layer() if "weight" in case.operands else None
    call = case.run if layer is None else lambda out: layer(case.input, out=out)
    go, ran = threading.Event(), threading.Event()
    bystander = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the GIL changes hands only when it is released
    try:
        bystander.start()
        go.set()
        assert any(call(out) is out and ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        bystander.join()


def succeeds_in_a_child(function):
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)  # ends a deadlock
            os._exit(0 if function() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def maker_of_layers(draw):
    case = CATALOGUE["winograd-NHWC"](draw)
    return case.layer, [draw.array(size, size, 33) for size in (29, 2, 8, 12)]


def maker_of_models(draw):
    from onnx_models import Net  # which skips the test if there is no onnx

    net = Net()
    x = net.input(1, 24, 8, 8, declared=[1, 24, "h", "w"])
    y = net.MaxPool(net.Relu(net.Add(net.conv(x, 24, 24), x)), kernel_shape=[2, 2])
    data = net.proto(net.Softmax(y)).SerializeToString()
    return lambda: ag.load(data), [draw.array(1, 24, size, size) for size in (29, 2, 8, 12)]


class Crowd:
    """Eight threads share a callable, while another renews it and changes the thread count."""

    def __init__(self, make, inputs):
        self.make, self.inputs, self.stop = make, inputs, threading.Event()
        self.expected = [make()(x).tobytes() for x in inputs]
        self.shared, self.rounds = make(), threading.Semaphore(0)

    def is_right(self):
        return [self.shared(x).tobytes() for x in self.inputs] == self.expected

    def keep_calling(self):
        while not self.stop.is_set():
            right = self.is_right()
            self.rounds.release()
            assert right

    def keep_changing(self):
        for turn in itertools.count():
            if self.stop.wait(0.001):
                return
            ag.set_num_threads(1 + turn % 8)
            if turn % 4 == 0:
                self.shared = self.make()  # which has yet to transform its weights, or make plans


@pytest.fixture(params=[maker_of_layers, maker_of_models], ids=["layer", "model"])
def crowd(request, draw):
    crowd = Crowd(*request.param(draw))
    with ThreadPoolExecutor(9) as executor:
        jobs = [executor.submit(job) for job in [crowd.keep_calling] * 8 + [crowd.keep_changing]]
        yield crowd
        crowd.stop.set()
    for job in jobs:
        job.result()


def test_eight_threads_share_one_while_the_thread_count_changes(crowd):
    for _ in range(8 if EMULATED_CPU else 200):
        assert crowd.rounds.acquire(timeout=60)
    assert crowd.is_right()


@native_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_in_the_middle_of_that_can_use_it_too(crowd):
    for _ in range(12):
        assert crowd.rounds.acquire(timeout=60)
        assert succeeds_in_a_child(crowd.is_right)


@native_only
@linux_only
def test_idle_workers_are_never_scheduled():
    code = """
import os, time
from pathlib import Path
import numpy as np
import armgemm as ag

others = set(os.listdir("/proc/self/task"))
ag.matmul(*np.ones((2, 512, 512), np.float32))
workers = set(os.listdir("/proc/self/task")) - others

def states():
    lines = [Path(f"/proc/self/task/{each}/status").read_text().splitlines() for each in workers]
    return [line for each in lines for line in each if "State" in line or "ctxt_switches" in line]

for _ in range(100):
    before = states()
    time.sleep(0.3)
    if before == states() and "running" not in str(before):
        print("asleep")
        break
"""
    assert run_python("-c", code, ARMGEMM_NUM_THREADS="4") == "asleep\n"


@native_only
def test_ctrl_c_ends_a_long_benchmark():
    command = [sys.executable, "-m", "armgemm", "bench", "--seconds", "1000"]
    # A shell's background job inherits an ignored SIGINT, which a handler here undoes.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, before)
        try:
            assert process.stdout.readline().startswith(b"cpu")
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 128 + signal.SIGINT
        finally:
            process.kill()
