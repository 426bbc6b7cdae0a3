"""The Boston housing data."""

from pathlib import Path

import numpy as np

from _oars.data.published import File, PublishedDataset
from _oars.engine.core.dtypes import get_default_dtype

URL = "http://paddlemodels.bj.bcebos.com/uci_housing/housing.data"
MD5 = "d4accdce7a25600298819f8e28e8d593"
feature_names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT".split()  # noqa: SIM905


class UCIHousing(PublishedDataset):
    """House prices in 506 districts of Boston, by David Harrison and Daniel Rubinfeld (1978).

    A sample is 13 features, each less its mean and over its range, and the median price, of shape
    `[1]`. The first four fifths of the rows are for training.
    """

    def __init__(
        self, data_file: File | None = None, mode: str = "train", download: bool = True
    ) -> None:
        self.mode = self._chosen("mode", mode.lower(), ("train", "test"))
        self.data_file = self._located(data_file, "uci_housing", URL, MD5, download)
        self.dtype = get_default_dtype()
        try:
            table = np.array(Path(self.data_file).read_text("utf-8-sig").split(), float)
            table = table.reshape(-1, len(feature_names) + 1)
            spans = np.ptp(features := table[:, :-1], axis=0)
        except ValueError as error:
            raise ValueError(
                f"{self._name}: {self.data_file} is not rows of 14 numbers: {error}"
            ) from None
        features[:] = (features - features.mean(0)) / np.where(spans > 0, spans, 1)
        cut = int(len(table) * 0.8)
        self.data = table[:cut] if self.mode == "train" else table[cut:]

    def __getitem__(self, idx: int) -> tuple[np.ndarray, np.ndarray]:
        row = self.data[idx].astype(self.dtype)
        return row[:-1], row[-1:]

    def __len__(self) -> int:
        return len(self.data)
