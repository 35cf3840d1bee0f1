"""The parts of ncnn's files that a layer and a network share."""

import numpy as np

PARAM_MAGIC = "7767517"  # the first line of a .param file
FLOAT32_TAG = bytes(4)
INT8_TAG = (0x000D4B38).to_bytes(4, "little")


def int8_weights(w: np.ndarray, *floats: np.ndarray | float) -> bytes:
    """A layer's share of the .bin file. The floats are its bias, and then its scales."""
    tail = b"".join(np.asarray(each, np.float32).tobytes() for each in floats)
    return INT8_TAG + w.tobytes() + bytes(-w.size % 4) + tail
