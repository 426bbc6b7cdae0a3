"""Runs an exported model, as an ordinary Paddle program.

python -m oars examples/run_model.py MODEL_FOLDER [INPUT ...]

Each input is a .npy file, or a picture, which goes in as [1, 3, height, width] from -1 to 1.
"""

import sys
from pathlib import Path

import numpy as np
from paddle import inference
from PIL import Image


def read_input(path, shape):
    if Path(path).suffix == ".npy":
        return np.load(path)
    with Image.open(path) as picture:
        # Where the model leaves a size open, it is rounded to what strided networks can halve.
        wanted = zip(shape[:1:-1], picture.size)
        size = [fixed if fixed > 0 else max(round(own / 32), 1) * 32 for fixed, own in wanted]
        pixels = np.asarray(picture.convert("RGB").resize(size), "float32")
    return pixels.transpose(2, 0, 1)[None] / 127.5 - 1


def main(folder, *paths):
    predictor = inference.create_predictor(inference.Config(folder))
    names = predictor.get_input_names()
    if len(paths) != len(names):
        sys.exit(f"give a file for each of the model's inputs: {', '.join(names)}")
    for name, path in zip(names, paths):
        handle = predictor.get_input_handle(name)
        handle.copy_from_cpu(read_input(path, handle.shape()))
    predictor.run()
    for name in predictor.get_output_names():
        result = predictor.get_output_handle(name).copy_to_cpu()
        print(f"{name}: {result.dtype} {result.shape}")
        print(np.array2string(result, precision=4, threshold=24, edgeitems=2))


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
