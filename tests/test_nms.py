"""Non-maximum suppression, against a loop that follows its definition."""

import numpy as np
import pytest

import armgemm as ag


def overlap(a, b):
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def greedy(boxes, scores, iou=0.5, min_score=-np.inf, classes=None, limit=None):
    kept = []
    for i in np.argsort(-scores, kind="stable"):
        rivals = [j for j in kept if classes is None or classes[j] == classes[i]]
        if scores[i] > min_score and all(overlap(boxes[i], boxes[j]) <= iou for j in rivals):
            kept.append(i)
    return kept[:limit]


def detections(count):
    """Whole numbers, so that no rounding decides, and with many equal scores."""
    generator = np.random.default_rng(count)
    corners = generator.integers(0, 40, (count, 2))
    boxes = np.hstack([corners, corners + generator.integers(8, 30, (count, 2))])
    return boxes, generator.integers(0, 32, count) / 32, generator.integers(0, 3, count)


@pytest.mark.parametrize("count", [1, 5, 130])
@pytest.mark.parametrize("options", [{}, {"iou": 0}, {"iou": 0.25, "min_score": 0.5}, {"limit": 3}])
@pytest.mark.parametrize("by_class", [False, True])
def test_it_keeps_what_the_definition_does(count, options, by_class):
    boxes, scores, classes = detections(count)
    options = options | {"classes": classes if by_class else None}
    kept = ag.nms(boxes, scores, **options)
    assert kept.dtype == np.int64
    assert kept.tolist() == greedy(boxes, scores, **options)


def test_the_columns_of_a_detectors_output():
    boxes, scores, classes = detections(60)
    rows = np.column_stack([boxes, scores, classes]).astype("float32", order="F")
    kept = ag.nms(rows[:, :4], rows[:, 4], classes=rows[:, 5])
    assert kept.tolist() == greedy(boxes, scores, classes=classes)


def test_nothing_to_keep():
    assert ag.nms([], [], classes=[]).shape == (0,)
    assert ag.nms([[0, 0, 1, 1]], [1], limit=0).shape == (0,)
    assert ag.nms([[0, 0, 1, 1]], [np.nan]).shape == (0,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"boxes": [[0, 0, 1]]}, r"boxes has shape \(1, 3\)"),
        ({"scores": [1, 2]}, r"scores has shape \(2,\)"),
        ({"classes": [[1]]}, r"classes has shape \(1, 1\)"),
        ({"iou": 50}, "iou is 50"),
        ({"min_score": np.nan}, "min_score is NaN"),
        ({"limit": -1}, "limit must be from 0"),
    ],
)
def test_a_bad_argument_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        ag.nms(**{"boxes": [[0, 0, 1, 1]], "scores": [1]} | changes)
