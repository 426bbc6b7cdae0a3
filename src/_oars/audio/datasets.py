"""Datasets of labelled recordings."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from _oars.audio import features, wav
from _oars.data.published import File, PublishedDataset
from _oars.engine.core.tensor import Tensor
from _oars.utils.archives import unpack
from _oars.utils.download import data_home, fetch

feat_funcs: dict[str, Any] = {
    "raw": None,
    "melspectrogram": features.MelSpectrogram,
    "mfcc": features.MFCC,
    "logmelspectrogram": features.LogMelSpectrogram,
    "spectrogram": features.Spectrogram,
}


class AudioClassificationDataset(PublishedDataset):
    """A sample is a recording's waveform or its features, and the number of its class.

    Args:
        files, labels: The paths of WAV files, and their classes.
        feat_type: "raw" for the waveform; or "spectrogram", "melspectrogram", "logmelspectrogram"
            or "mfcc" for what that layer of `audio.features` gives, with any further keywords.
        sample_rate: The first value of that attribute. Reading a file sets it to the file's.
    """

    def __init__(
        self,
        files: Sequence[File],
        labels: Sequence[int],
        feat_type: str = "raw",
        sample_rate: int | None = None,
        **kwargs: Any,
    ) -> None:
        if feat_type not in feat_funcs:
            raise RuntimeError(
                f"{self._name}: feat_type must be in {list(feat_funcs)}, got {feat_type!r}"
            )
        self.files, self.labels, self.feat_type = files, labels, feat_type
        self.sample_rate, self.feat_config = sample_rate, kwargs

    def __getitem__(self, idx: int) -> tuple[Tensor, int]:
        waveform, self.sample_rate = wav.load(self.files[idx])
        if kind := feat_funcs[self.feat_type]:
            rate = {} if kind is features.Spectrogram else {"sr": self.sample_rate}
            waveform = kind(**rate, **self.feat_config)(waveform)
        return waveform.squeeze(0), self.labels[idx]

    def __len__(self) -> int:
        return len(self.files)


class _Folds(AudioClassificationDataset):
    """Recordings that are divided for cross-validation.

    Args:
        mode: "train" for all the folds but one, and anything else, such as "dev", for that one.
        split: The fold that is held out, counted from 1.
        archive: The "url" and the "md5" of the data, or None for the published ones. It is
            downloaded into `~/.cache/paddle/dataset`, unless its contents are there.
    """

    archive: Mapping[str, str]

    def _unpacked(self, archive: Mapping[str, str] | None, *names: str) -> list[Path]:
        self.archive = archive or self.archive
        paths = [Path(data_home(), name) for name in names]
        if not all(path.exists() for path in paths):
            url, md5 = self.archive["url"], self.archive["md5"]
            unpack(fetch(url, data_home(), md5, self._name), self._name)
        if lacking := [path for path in paths if not path.exists()]:
            raise FileNotFoundError(f"{self._name}: the archive did not give {lacking[0]}")
        return paths

    @staticmethod
    def _split(
        recordings: Iterable[tuple[Path, int, int]], mode: str, split: int
    ) -> tuple[list[str], list[int]]:
        """The files and labels, from each recording's file, label and fold."""
        kept = [each for each in recordings if (each[2] != split) == (mode == "train")]
        return [str(path) for path, _, _ in kept], [label for _, label, _ in kept]


class ESC50(_Folds):
    """2,000 environmental sounds of five seconds, in 50 classes and 5 folds, by Karol Piczak.

    A sample is a waveform or its features, and an index into `label_list`.
    """

    archive = {  # noqa: RUF012
        "url": "https://paddleaudio.bj.bcebos.com/datasets/ESC-50-master.zip",
        "md5": "7771e4b9d86d0945acce719c7a59305a",
    }
    label_list = (  # noqa: SIM905
        "Dog|Rooster|Pig|Cow|Frog|Cat|Hen|Insects (flying)|Sheep|Crow|Rain|Sea waves|"
        "Crackling fire|Crickets|Chirping birds|Water drops|Wind|Pouring water|Toilet flush|"
        "Thunderstorm|Crying baby|Sneezing|Clapping|Breathing|Coughing|Footsteps|Laughing|"
        "Brushing teeth|Snoring|Drinking, sipping|Door knock|Mouse click|Keyboard typing|"
        "Door, wood creaks|Can opening|Washing machine|Vacuum cleaner|Clock alarm|Clock tick|"
        "Glass breaking|Helicopter|Chainsaw|Siren|Car horn|Engine|Train|Church bells|Airplane|"
        "Fireworks|Hand saw"
    ).split("|")
    meta = os.path.join("ESC-50-master", "meta", "esc50.csv")
    audio_path = os.path.join("ESC-50-master", "audio")

    def __init__(
        self,
        mode: str = "train",
        split: int = 1,
        feat_type: str = "raw",
        archive: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        self._chosen("split", split, range(1, 6))
        folder, table = self._unpacked(archive, self.audio_path, self.meta)
        _, *rows = filter(None, csv.reader(table.read_text("utf-8").splitlines()))
        recordings = ((folder / name, int(label), int(fold)) for name, fold, label, *_ in rows)
        super().__init__(*self._split(recordings, mode, split), feat_type, **kwargs)


class TESS(_Folds):
    """The Toronto Emotional Speech Set, by Kate Dupuis and Kathleen Pichora-Fuller.

    It has 2,800 phrases, spoken with seven emotions. A sample is a waveform or its features, and
    an index into `label_list`.

    Args:
        n_folds: Into how many folds the files are dealt, in the order of their paths.
    """

    archive = {  # noqa: RUF012
        "url": "https://bj.bcebos.com/paddleaudio/datasets/TESS_Toronto_emotional_speech_set.zip",
        "md5": "1465311b24d1de704c4c63e4ccc470c7",
    }
    label_list = ["angry", "disgust", "fear", "happy", "neutral", "ps", "sad"]  # noqa: RUF012
    audio_path = "TESS_Toronto_emotional_speech_set"

    def __init__(
        self,
        mode: str = "train",
        n_folds: int = 5,
        split: int = 1,
        feat_type: str = "raw",
        archive: Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        if n_folds < 1:  # Paddle asserts
            raise AssertionError(f"{self._name}: n_folds must be positive, got {n_folds}")
        self._chosen("split", split, range(1, n_folds + 1))
        [folder] = self._unpacked(archive, self.audio_path)
        recordings = (
            (path, self.label_list.index(path.stem.rpartition("_")[2]), n % n_folds + 1)
            for n, path in enumerate(sorted(folder.rglob("[!.]*.wav")))
        )
        super().__init__(*self._split(recordings, mode, split), feat_type, **kwargs)
