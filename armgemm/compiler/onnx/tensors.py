"""The tensors of an ONNX file as arrays: raw or listed, dense or sparse, inside it or beside it."""

from math import prod
from pathlib import Path

import numpy as np
import onnx

from ..._core import ELEMENTS
from ...interface import Array, DType

NO_NUMBER = np.dtype(object)
# The types whose elements share bytes in a file.
PACKED_BITS = {
    "INT2": 2,
    "UINT2": 2,
    "INT4": 4,
    "UINT4": 4,
    "FLOAT4E2M1": 4,
    "FLOAT6E2M3": 6,
    "FLOAT6E3M2": 6,
}


def dtype_of(code: int) -> DType:
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code)) if code else NO_NUMBER
    # Older releases give one of NumPy's own types for these, so a Cast to them would not round.
    if code >= onnx.TensorProto.BFLOAT16 and dtype.isbuiltin == 1:
        raise ValueError(f"the type {onnx.TensorProto.DataType.Name(code)} needs onnx 1.19")
    return dtype


def stored_bytes(tensor: onnx.TensorProto) -> int:
    dtype = dtype_of(tensor.data_type)
    if dtype == NO_NUMBER:
        raise ValueError("it has raw data, but does not hold numbers")
    bits = PACKED_BITS.get(onnx.TensorProto.DataType.Name(tensor.data_type), 8 * dtype.itemsize)
    return (int(prod(tensor.dims)) * bits + 7) // 8


def check_length(tensor: onnx.TensorProto, length: int) -> None:
    if length != (needed := stored_bytes(tensor)):
        raise ValueError(f"its length is {length} bytes, but its shape and type take {needed}")


def link_stores(model: Path) -> list[Path]:
    """If the model is a link, the folders to which the links beside it may lead.

    A Hugging Face cache has links in REPOSITORY/snapshots. They lead to REPOSITORY/blobs, and may
    go on to the blobs that all repositories share.
    """
    if not model.is_symlink():
        return []
    stores = [model.resolve().parent]
    for folder in model.parent.resolve().parents:
        if folder.name == "snapshots":
            stores += [folder.parent / "blobs", folder.parent.parent / "blobs"]
    return stores


def locate(model: Path, location: str) -> Path:
    """The file that a weight names. A model must not be able to read any file that it likes."""
    folders = [model.parent.resolve()]
    if not Path(location).is_absolute() and ".." not in Path(location).parts:
        folders += link_stores(model)
    try:
        path = (model.parent / location).resolve()
    except RuntimeError as error:
        raise ValueError(f"{location!r} is a loop of links") from error
    if not any(map(path.is_relative_to, folders)):
        raise ValueError(f"{location!r} is outside the model's folder")
    return path


def external_bytes(tensor: onnx.TensorProto, model: Path | None) -> Array:
    where = {entry.key: entry.value for entry in tensor.external_data}
    if model is None:
        raise ValueError("it is in another file, so load the model by its path")
    path = locate(model, where["location"])
    offset, length = int(where.get("offset", 0)), stored_bytes(tensor)
    check_length(tensor, int(where.get("length", length)))
    if not 0 <= offset <= path.stat().st_size - length:
        raise ValueError(f"{path} is too short")
    return np.fromfile(path, np.uint8, length, offset=offset)


def read_array(tensor: onnx.TensorProto, model: Path | None) -> Array:
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {tuple(tensor.dims)}")
        if tensor.data_location == tensor.EXTERNAL:
            raw = external_bytes(tensor, model)
            tensor.data_location = tensor.DEFAULT
        elif tensor.HasField("raw_data"):
            raw = np.frombuffer(tensor.raw_data, np.uint8)
            check_length(tensor, raw.size)
        else:
            return onnx.numpy_helper.to_array(tensor)
        if (dtype := dtype_of(tensor.data_type)) in ELEMENTS:
            return raw.view(dtype).reshape(tuple(tensor.dims))
        tensor.raw_data = raw.tobytes()
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, OSError) as error:
        raise ValueError(f"weight {tensor.name!r}: {error}") from error


def read_sparse_array(sparse: onnx.SparseTensorProto, model: Path | None) -> Array:
    """With its zeros. A value's place is an index into the flat tensor, or one for each axis."""
    values, indices = read_array(sparse.values, model), np.zeros(0, np.int64)
    if values.size or sparse.HasField("indices"):
        indices = read_array(sparse.indices, model)
    shape, name = tuple(sparse.dims), f"sparse weight {sparse.values.name!r}"
    if min(shape, default=0) < 0 or values.dtype == NO_NUMBER:
        raise ValueError(f"{name} must hold numbers, and have no negative size")
    forms = (values.size,), (values.size, len(shape))
    if values.ndim != 1 or indices.dtype.kind != "i" or indices.shape not in forms:
        raise ValueError(f"{name} must have a list of values, and a place for each")
    dense = np.zeros(shape, values.dtype)
    target = dense.reshape(-1) if indices.ndim == 1 else dense
    places = indices.reshape(values.size, target.ndim)
    if ((places < 0) | (places >= target.shape)).any():
        raise ValueError(f"{name} has a place outside its shape {shape}")
    target[tuple(places.T)] = values
    return dense
