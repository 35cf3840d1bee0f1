"""Fourier transforms match NumPy's, and Log1p keeps its accuracy near 0."""

import numpy as np
import pytest

import armgemm as ag
from onnx_models import Net, onnx


def assert_spectrum(ours, exact):
    parts = [exact.real, exact.imag] if np.iscomplexobj(exact) else [exact]
    assert ours.shape == (*exact.shape, len(parts))
    np.testing.assert_allclose(ours, np.stack(parts, -1), 0, 1e-5 * abs(exact).max())


@pytest.mark.parametrize("length", [None, 1, 5, 6, 17, 18])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_dft(name, length):
    net = Net(opset=20)
    x = net.input(2, 7, 3, 1 if name == "rfft" else 2, declared=["n", 7, "w", None])
    options = {"inverse": int(name[0] == "i"), "onesided": int("r" in name)}
    model = net.load(net.DFT(x, length or "", 1, **options))
    parts = net.feeds[x].astype(float)
    signal = parts[..., 0] if name == "rfft" else parts @ [1, 1j]
    assert_spectrum(model(net.feeds[x]), getattr(np.fft, name)(signal, length, 1))


def test_stft_of_a_signal_of_any_length():
    net = Net()
    window = net.random(12)
    model = net.load(net.STFT(net.input(2, 40, 1, declared=["n", "t", 1]), 5, window))
    for length in (12, 16, 17, 40):
        x = net.random(2, length, 1)
        frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 12, 1)[:, ::5]
        assert_spectrum(model(x), np.fft.rfft(frames * window))


def test_transforms_that_cannot_run():
    net = Net()
    with pytest.raises(ag.UnsupportedModelError, match="a length of over 4096"):
        net.load(net.DFT(net.input(1, 4, 1), 2**40))
    with pytest.raises(ValueError, match="frame_step must be positive"):
        net.load(net.STFT(net.input(1, 8, 1), 0, "", 4))


def test_log1p():
    if not onnx.defs.has("Log1p"):
        pytest.skip("this release of onnx has no Log1p")
    net = Net(opset=29)
    tiny = np.geomspace(1e-30, 0.9, 300)
    x = np.float32([*tiny, *-tiny, *1 / tiny, 0, -1, -2, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        exact = np.log1p(x.astype(float))
    np.testing.assert_allclose(net.load(net.Log1p(net.input(value=x)))(x), exact, 1e-6)
