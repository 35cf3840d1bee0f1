"""Find the objects in a photo, and save it with a box round each.

The default model is DETR (Carion and others, Apache-2.0), whose weights the first run downloads
(167 MB). To use YOLOv8 or YOLO11 instead, export it with Ultralytics and name the file:

    yolo export model=yolov8n.pt format=onnx
    python examples/detect.py photo.jpg --model yolov8n.onnx
"""

import argparse
import ast
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

import armgemm as ag
import detr_to_onnx
from pretrained import load_photo, saved_model

COLOURS = ["yellow", "cyan", "lime", "orange", "violet"]


class Detection(NamedTuple):
    box: list[float]  # x1, y1, x2, y2, in the photo's pixels
    score: float
    label: int


def load_yolo(path: str, size: int) -> ag.Model:
    """Ultralytics trains on pictures between grey borders, with pixels from 0 to 1."""
    return ag.load(path, frames=ag.FrameOptions(size, fit="letterbox", fill=114, std=255))


def detect(model: ag.Model, frame: np.ndarray, min_score: float) -> list[Detection]:
    """The model gives (1, 4 + classes, candidates): a box's centre and size, then its scores."""
    [rows] = model(frame)
    centres, sizes, class_scores = np.split(rows.T, [2, 4], axis=1)
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    scores, labels = class_scores.max(axis=1), class_scores.argmax(axis=1)
    kept = ag.nms(boxes, scores, iou=0.5, min_score=min_score, classes=labels, limit=100)
    in_frame = model.frames.to_frame(boxes[kept], frame.shape)
    return [*map(Detection, in_frame.tolist(), scores[kept].tolist(), labels[kept].tolist())]


def draw(photo: Image.Image, box: list[float], caption: str, colour: str) -> None:
    pen = ImageDraw.Draw(photo)
    size = max(10, photo.width // 60)
    pen.rectangle(box, outline=colour, width=size // 5)
    pen.rectangle(pen.textbbox(box[:2], caption, font_size=size), fill=colour)
    pen.text(box[:2], caption, fill="black", font_size=size)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photo", nargs="?", help="default: a motorcycle")
    parser.add_argument("--model", help="a YOLO export; default: DETR")
    parser.add_argument("--size", type=int, default=640, help="the export's imgsz; default: 640")
    parser.add_argument("--min-score", type=float, help="default: 0.25 for YOLO, 0.7 for DETR")
    parser.add_argument("--output", default="detections.png")
    options = parser.parse_args()

    if options.model:
        model, usual_score = load_yolo(options.model, options.size), 0.25
    else:
        path = saved_model("detr.agm", detr_to_onnx.detector, detr_to_onnx.FRAMES)
        model, usual_score = ag.load(path), 0.7
    min_score = usual_score if options.min_score is None else options.min_score
    names = ast.literal_eval(model.metadata.get("names", "{}"))  # such as {0: 'person'}

    photo = load_photo(options.photo)
    for box, score, label in detect(model, np.asarray(photo), min_score):
        name = names.get(label, f"class {label}")
        print(f"{score:6.1%}  {name} at {[*map(round, box)]}")
        draw(photo, box, f"{name} {score:.0%}", COLOURS[label % len(COLOURS)])
    photo.save(options.output)
    print(f"saved {options.output}")


if __name__ == "__main__":
    main()
