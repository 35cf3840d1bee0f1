"""The same values laid out in memory in the ways that users' arrays are."""

import ctypes
import mmap
import sys

import numpy as np

PROT_NONE = 0
MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def filled(view, values):
    view[...] = values
    return view


def reversed_axes(x):
    return np.flip(np.flip(x).copy())


def every_other(x):
    return filled(np.zeros([2 * n for n in x.shape], x.dtype)[(np.s_[::2],) * x.ndim], x)


def cropped(x):
    """Rows are contiguous, as in a region of a frame or a channel range of a wider tensor."""
    return filled(np.zeros([n + 3 for n in x.shape], x.dtype)[(np.s_[1:-2],) * x.ndim], x)


def channels_last(x):
    """How PyTorch may store an NCHW tensor."""
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1) if x.ndim > 1 else x.copy()


def unaligned(x):
    return filled(np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape), x)


def record_field(x):
    """Strides that are no multiple of the element's size."""
    return filled(np.zeros(x.shape, [("value", x.dtype), ("flag", np.uint8)])["value"], x)


def fortran_order(x):
    return x.copy(order="F")


def byte_swapped(x):
    return x.astype(x.dtype.newbyteorder())


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def guarded(array, at_end):
    """Against an unmapped page, so that touching one byte outside it ends the process."""
    page = mmap.PAGESIZE
    usable = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, usable + 2 * page), np.uint8)
    for guard in (0, page + usable):
        assert mprotect(memory.ctypes.data + guard, page, PROT_NONE) == 0
    start = page + (usable - array.nbytes if at_end else 0)
    order = "F" if np.isfortran(array) else "C"
    return filled(np.ndarray(array.shape, array.dtype, memory, start, order=order), array)


def sparse_zeros(shape, dtype):
    """Takes memory only where it is written."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, mmap.MAP_PRIVATE | MAP_NORESERVE))


def far_apart(x, axis):
    """One axis reaches over 2**32 elements, which no offset of 32 bits can."""
    x = np.moveaxis(x, axis, 0)
    each = x[0].size
    slabs = sparse_zeros((len(x), each + 2**32 // max(len(x) - 1, 1)), x.dtype)
    return np.moveaxis(filled(slabs[:, :each].reshape(x.shape), x), 0, axis)


STRIDED = [
    reversed_axes,
    every_other,
    cropped,
    channels_last,
    unaligned,
    record_field,
    fortran_order,
]
