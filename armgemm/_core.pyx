# cython: language_level=3, auto_pickle=False, freethreading_compatible=True
# cython: boundscheck=False, wraparound=False
# cython: c_string_type=unicode, c_string_encoding=ascii
"""The bindings: arrays become tensors, the GIL is released, and a status becomes an exception."""

cimport cython
from cpython.buffer cimport (
    PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint64_t

from .c_api cimport *
from .c_graph cimport *

import enum
import numbers
import operator
from collections import namedtuple

import numpy as np

__version__ = AG_VERSION

include "bindings/arrays.pxi"
include "bindings/arguments.pxi"
include "bindings/parameters.pxi"
include "bindings/plane.pxi"
include "bindings/quantization.pxi"
include "bindings/products.pxi"
include "bindings/layers.pxi"
include "bindings/pooling.pxi"
include "bindings/correlation.pxi"
include "bindings/slice.pxi"
include "bindings/frames.pxi"
include "bindings/suppression.pxi"
include "bindings/runtime.pxi"
include "bindings/nodes.pxi"
include "bindings/models.pxi"
include "bindings/sessions.pxi"
include "bindings/forcing.pxi"
