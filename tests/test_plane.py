import pytest

import armgemm as ag
import reference

BACKWARD = ag.Direction.BACKWARD


@pytest.mark.parametrize("rounding", ["floor", "ceil", "exact", None])
def test_infer_plane_agrees_with_the_formulas_and_their_errors(draw, rounding):
    refused = 0
    for _ in range(400):
        plane, window = draw.pair(1, 12), draw.pair(1, 5)
        stride, dilation, padding = draw.pair(1, 4), draw.mostly_ones(3), draw.padding(4)
        options = {"stride": stride, "dilation": dilation, "padding": padding}
        if rounding:
            options["rounding"] = rounding
        elif padding != "same":
            options["output_padding"] = tuple(map(draw.randrange, map(max, stride, dilation)))
        direction = ag.Direction.FORWARD if rounding else BACKWARD
        print(plane, window, options)
        try:
            expected = reference.Sliding(plane, window, backward=not rounding, **options).plane
        except ValueError:
            refused += 1
            with pytest.raises(ValueError):
                ag.infer_plane(plane, window, direction=direction, **options)
        else:
            assert tuple(ag.infer_plane(plane, window, direction=direction, **options)) == expected
    assert 0 < refused < 400


@pytest.mark.parametrize(
    ("size", "window", "options", "expected"),
    [
        (224, 7, {"stride": 2, "padding": 3}, 112),
        (5, 2, {"stride": 2, "rounding": "ceil"}, 3),
        (5, 2, {"stride": 2, "padding": 1, "rounding": "ceil"}, 3),
        (7, 3, {"stride": 2, "rounding": "exact"}, 3),
        (7, 4, {"stride": 3, "padding": "same"}, 3),
        (4, 3, {"stride": 2, "padding": 1, "output_padding": 1, "direction": BACKWARD}, 8),
        (4, 2, {"stride": 5, "padding": "same", "direction": BACKWARD}, 20),
    ],
)
def test_values_worked_by_hand(size, window, options, expected):
    assert ag.infer_plane(size, window, **options) == ag.Size2D(expected, expected)
