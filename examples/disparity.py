"""Find the disparity map of a stereo pair with correlation and pooling, and save it as a picture.

The pair and its ground truth are the motorcycle of the Middlebury 2014 stereo data set
(Scharstein et al.), as scikit-image ships it. So this example alone needs
`pip install scikit-image`.
"""

import argparse

import numpy as np
import skimage.data
from PIL import Image

import armgemm as ag

MAX_DISPARITY = 64
FAR_TO_NEAR_COLOURS = [(10, 5, 40), (90, 20, 125), (200, 60, 100), (250, 150, 60), (252, 250, 180)]


def describe(image: np.ndarray) -> np.ndarray:
    """Whether each of a pixel's 5x5 neighbours is brighter than it: a soft census transform."""
    neighbours = np.eye(25, dtype=np.float32).reshape(5, 5, 1, 25)
    neighbours[2, 2] -= 1
    grey = image.mean(axis=2, keepdims=True, dtype=np.float32)
    return ag.conv2d(grey, neighbours / 2, padding="same", activation=("clip", -1, 1))


def find_disparity(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each pixel, the d for which left[y, x] looks most like right[y, x - d]."""
    # Correlation searches both ways and disparities have one sign, so start from the middle.
    reach = MAX_DISPARITY // 2
    shifted = np.pad(right, [(0, 0), (reach, 0), (0, 0)])[:, :-reach]
    attrs = ag.CorrelationAttrs(max_displacement=(0, reach), padding="same", is_multiply=False)
    costs = ag.correlation(describe(left), describe(shifted), attrs)
    for _ in range(2):  # two boxes make a window that favours its centre
        costs = ag.avg_pool2d(costs, 7, stride=1, padding="same")
    return MAX_DISPARITY - costs.argmin(axis=2)


def paint(disparity: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, MAX_DISPARITY, len(FAR_TO_NEAR_COLOURS))
    ramps = np.transpose(FAR_TO_NEAR_COLOURS)
    return np.dstack([np.interp(disparity, stops, ramp) for ramp in ramps]).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default="disparity.png")
    output = parser.parse_args().output

    left, right, truth = skimage.data.stereo_motorcycle()
    disparity = find_disparity(left, right)

    errors = abs(disparity - truth)[np.isfinite(truth)]
    print(f"median error {np.median(errors):.2f} px, mean error {errors.mean():.2f} px")
    print(f"{np.mean(errors <= 2):.1%} of pixels are within 2 px of the ground truth")
    Image.fromarray(np.hstack([left, paint(disparity)])).save(output)
    print(f"saved {output}")


if __name__ == "__main__":
    main()
