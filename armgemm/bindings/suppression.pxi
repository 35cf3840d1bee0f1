# Non-maximum suppression.


cdef Operand read_reals(value, str name, tuple if_empty):
    array = as_array(value, name)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be real numbers, not {array.dtype}")
    shape = if_empty if array.shape == (0,) else array.shape  # an empty list has no last axis
    return read(np.require(array, FLOAT32, "A").reshape(shape), name)


cdef Operand read_classes(classes):
    labels = as_array(classes, "classes")
    numbered = np.unique(labels, return_inverse=True)[1]
    return read(numbered.astype(np.int32).reshape(labels.shape), "classes")


def nms(boxes, scores, *, iou=0.5, min_score=None, classes=None, limit=None):
    """Returns the indices of the boxes that greedy non-maximum suppression keeps, the best first.

    `boxes` is (N, 4), as x1, y1, x2, y2, and `scores` is (N,). A box is dropped if its score is
    not above `min_score`, or if its intersection over union with a better box that was kept is
    above `iou`. With `classes`, which has a label for each box, only boxes of one class suppress
    each other. At most `limit` are kept.
    """
    cdef Operand corners = read_reals(boxes, "boxes", (0, 4))
    cdef Operand ranks = read_reals(scores, "scores", (0,))
    cdef Operand labels = ABSENT if classes is None else read_classes(classes)
    cdef ag_nms_options options = ag_nms_defaults()
    options.iou = to_float(iou, "iou")
    if min_score is not None:
        options.min_score = to_float(min_score, "min_score")
    if limit is not None:
        options.limit = to_int(limit, "limit")
    cdef Py_buffer buffer
    cdef int64_t count
    kept = new_array(max(min(options.limit, ranks.buffer.len // 4), 0), np.int64)
    PyObject_GetBuffer(kept, &buffer, PyBUF_STRIDES)
    PyBuffer_Release(&buffer)
    with nogil:
        status = ag_nms(
            corners.tensor, ranks.tensor, labels.tensor, &options, <int64_t *>buffer.buf, &count
        )
    check(status)
    return kept[:count].copy()
