import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armgemm as ag
from catalogue import CATALOGUE, LARGE
from support import assert_same_bits, native_only, run_python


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


def test_threads_share_a_new_layer_while_the_thread_count_changes(draw):
    case = CATALOGUE["winograd-NHWC"](draw)
    inputs = [case.input[:, :size] for size in (15, 2, 8, 12)] * 4
    expected = list(map(case.layer(), inputs))
    layer = case.layer()  # has yet to transform its weights

    def run(index):
        ag.set_num_threads(1 + index % 4)
        return layer(inputs[index])

    with ThreadPoolExecutor(8) as executor:
        for result, wanted in zip(executor.map(run, range(len(inputs))), expected, strict=True):
            assert_same_bits(result, wanted)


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


@native_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_in_the_middle_of_calls_can_use_their_layer(draw):
    case = LARGE["winograd"](draw)
    layers = [case.layer()]
    expected = layers[0](case.input).tobytes()
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            layers[0] = case.layer()  # its first run holds the lock on its packings
            layers[0](case.input)

    with ThreadPoolExecutor(1) as executor:
        busy = executor.submit(keep_busy)
        try:
            for _ in range(20):
                assert succeeds_in_a_child(lambda: layers[0](case.input).tobytes() == expected)
        finally:
            stop.set()
        busy.result()
