"""Trains a small convolutional network to read handwritten digits.

It is an ordinary Paddle program. Run it on oars with `python -m oars examples/digits_cnn.py`.

The data comes with scikit-learn: 1,797 images of 8 by 8 pixels, from "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (1998), UCI Machine Learning Repository, CC BY 4.0.
"""

import numpy as np
import paddle
from paddle import nn
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

EPOCHS, BATCH_SIZE = 10, 32


class Digits(paddle.io.Dataset):
    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.images = (images[:, None] / 16).astype("float32")
        self.labels = labels[:, None].astype("int64")

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.images[index], self.labels[index]

    def __len__(self) -> int:
        return len(self.labels)


def main() -> None:
    paddle.seed(0)
    np.random.seed(0)
    pixels, digits = map(np.asarray, load_digits(return_X_y=True))
    parts = train_test_split(
        pixels.reshape(-1, 8, 8), digits, test_size=0.25, stratify=digits, random_state=0
    )
    images, held_images, labels, held_labels = map(np.asarray, parts)
    network = nn.Sequential(
        nn.Conv2D(1, 16, 3, padding=1),
        nn.BatchNorm2D(16),
        nn.ReLU(),
        nn.Conv2D(16, 32, 3, padding=1),
        nn.BatchNorm2D(32),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )
    rate = paddle.optimizer.lr.CosineAnnealingDecay(0.005, EPOCHS * (len(labels) // BATCH_SIZE))
    model = paddle.Model(network)
    model.prepare(
        paddle.optimizer.Adam(rate, parameters=network.parameters()),
        nn.CrossEntropyLoss(),
        paddle.metric.Accuracy(),
    )
    model.fit(
        Digits(images, labels), batch_size=BATCH_SIZE, epochs=EPOCHS, log_freq=100, drop_last=True
    )
    result = model.evaluate(Digits(held_images, held_labels), batch_size=150, verbose=0)
    print(f"accuracy on {len(held_labels)} held-out digits: {result['acc']:.4f}")


if __name__ == "__main__":
    main()
