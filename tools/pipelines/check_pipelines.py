"""Runs the pipelines of PaddleOCR and PaddleX with their default settings, and compares results.

    python check_pipelines.py FOLDER --record [NAME ...]     # real Paddle
    python -m oars check_pipelines.py FOLDER [NAME ...]

FOLDER comes from export_models.py.
"""

import argparse
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LINES = ["Invoice number 20481", "The quick brown fox", "Total 317.50 EUR"]
FIRST_LINE = LINES[0].replace(" ", "")
CELLS = [["Item", "Price"], ["Rope", "12.40"]]


def draw_page() -> Image.Image:
    page = Image.new("RGB", (416, 320), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(30)
    for row, line in enumerate(LINES):
        pen.text((24, 20 + 52 * row), line, "black", font)
    for row, column in np.ndindex(2, 2):
        left, top = 24 + 180 * column, 190 + 56 * row
        pen.rectangle((left, top, left + 180, top + 56), outline="black")
        pen.text((left + 30, top + 10), CELLS[row][column], "black", font)
    return page


def pipelines() -> dict[str, Callable[[], Any]]:
    import paddleocr
    import paddlex

    def of_paddleocr(name: str, **more: Any) -> Callable[[], Any]:
        return lambda: getattr(paddleocr, name)(**more)

    # Unwarped pixels may be rounded either way, and then a random detector finds other boxes.
    as_is = {"use_doc_unwarping": False}
    return {
        "ocr": of_paddleocr("PaddleOCR"),
        "preprocessor": of_paddleocr("DocPreprocessor"),
        "text-detection": of_paddleocr("TextDetection", model_name="PP-OCRv6_small_det"),
        "text-recognition": of_paddleocr("TextRecognition", model_name="PP-OCRv6_small_rec"),
        "layout": of_paddleocr("LayoutDetection"),
        "small-layout": of_paddleocr("LayoutDetection", model_name="PP-DocLayout-S"),
        "classification": lambda: paddlex.create_pipeline("image_classification"),
        "detection": lambda: paddlex.create_pipeline("object_detection"),
        "table-structure": of_paddleocr("TableStructureRecognition"),
        "tables": of_paddleocr("TableRecognitionPipelineV2", use_layout_detection=False, **as_is),
        "structure": of_paddleocr("PPStructureV3", use_formula_recognition=False, **as_is),
    }


def flattened(result: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(result, list) and result and isinstance(result[0], dict) and "score" in result[0]:
        yield f"{path}/detections", [[x["cls_id"], x["score"], *x["coordinate"]] for x in result]
    elif isinstance(result, dict | list | tuple):
        for key, item in result.items() if isinstance(result, dict) else enumerate(result):
            yield from flattened(item, f"{path}/{key}")
    elif isinstance(result, str | int | float | np.ndarray | np.generic):
        yield path, result


def agree(path: str, got: Any, wanted: Any) -> bool:
    got, wanted = np.asarray(got), np.asarray(wanted)
    if got.shape != wanted.shape or got.dtype != wanted.dtype:
        return False
    if path.endswith("/detections"):  # near ties may come in either order
        alike = np.isclose(got[:, None], wanted[None], 0, [0, 1e-3, 1, 1, 1, 1]).all(-1)
        return bool(alike.any(0).all() and alike.any(1).all())
    if got.dtype == np.uint8:  # pixels are rounded
        return np.allclose(got, wanted, 0, 1)
    return np.allclose(got, wanted, 1e-3, 1e-3) if got.dtype.kind == "f" else (got == wanted).all()


def stay_offline(event: str, arguments: Any) -> None:
    if event in ("socket.getaddrinfo", "socket.connect"):
        raise SystemExit("a model is missing, and PaddleX was about to download it")


def avoid_paddles_crashes() -> None:
    """Paddle 3.3.1 fails on these models with oneDNN."""
    from paddle import inference

    create = inference.create_predictor

    def plain_predictor(config: Any) -> Any:
        config.disable_mkldnn()
        config.set_cpu_math_library_num_threads(1)
        return create(config)

    inference.create_predictor = plain_predictor


def check(make: Callable[[], Any], record: Path, recording: bool) -> bool:
    (result,) = make().predict(np.array(draw_page()))
    found = dict(flattened(result))
    if recording:
        record.write_bytes(pickle.dumps(found))
    wanted = pickle.loads(record.read_bytes())
    both = found.keys() & wanted.keys()
    wrong = [x for x in found | wanted if x not in both or not agree(x, found[x], wanted[x])]
    if record.stem == "ocr" and str(found.get("/rec_texts/0")).replace(" ", "") != FIRST_LINE:
        wrong.append("(the page was misread)")
    print(f"{record.stem}: {len(wrong)} of {len(wanted)} values differ", *wrong[:5], flush=True)
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_intermixed_args()
    os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
    os.environ["PADDLE_PDX_CACHE_HOME"] = str(args.folder)
    sys.addaudithook(stay_offline)
    makers = pipelines()
    if args.record:
        avoid_paddles_crashes()
    names, passed = args.names or list(makers), 0
    for name in names:
        try:
            passed += check(makers[name], args.folder / f"{name}.pickle", args.record)
        except Exception:
            traceback.print_exc()
    print(f"{passed} of {len(names)} pipelines {'recorded' if args.record else 'agree'}")
    return int(passed < len(names))


if __name__ == "__main__":
    sys.exit(main())
