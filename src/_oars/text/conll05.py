"""The CoNLL-2005 shared task: semantic role labelling."""

import gzip
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from _oars.data.published import File, PublishedDataset
from _oars.text.vocabulary import numbered, text_lines
from _oars.utils.archives import read_named

_HOST = "http://paddlemodels.bj.bcebos.com/conll05st"
_DATA = f"{_HOST}/conll05st-tests.tar.gz", "387719152ae52d60422c016e92a742fc"
_WORDS = f"{_HOST}%2FwordDict.txt", "ea7fb7d4c75cc6254716f0177a506baa"
_VERBS = f"{_HOST}%2FverbDict.txt", "0d2977293bbb6cbefab5b0f97db1e77c"
_TAGS = f"{_HOST}%2FtargetDict.txt", "d8c7f03ceb5fc2e5a0fa7503a4353751"
_EMBEDDING = f"{_HOST}%2Femb", "bf436eb0faa1f6f9103017f8be57cdb7"
_UNKNOWN = 0


def _tags(brackets: Iterable[str]) -> Iterator[str]:
    """Spans written as "(A0*", "*", "*)" become "B-A0", "I-A0", "I-A0". Other words get "O"."""
    role = None
    for mark in brackets:
        if mark.startswith("("):
            role = mark[1:].partition("*")[0]
            yield f"B-{role}"
        else:
            yield f"I-{role}" if role else "O"
        if mark.endswith(")"):
            role = None


class Conll05st(PublishedDataset):
    """The free test split of CoNLL-2005, by Xavier Carreras and Lluís Màrquez, from PropBank.

    A sample is one verb of a sentence, as nine arrays with an element for each word: the words; the
    five words around the verb, each repeated; the verb's lemma; a mask of those five; and the tags.

    Args:
        word_dict_file, verb_dict_file, target_dict_file: Files with a word, a verb or a tag on each
            line, or None for the published ones.
        emb_file: The path that `get_embedding` gives, or None for the published word vectors.
    """

    def __init__(
        self,
        data_file: File | None = None,
        word_dict_file: File | None = None,
        verb_dict_file: File | None = None,
        target_dict_file: File | None = None,
        emb_file: File | None = None,
        download: bool = True,
    ) -> None:
        self.data_file = self._located(data_file, "conll05st", *_DATA, download)
        self.word_dict_file = self._located(word_dict_file, "conll05st", *_WORDS, download)
        self.verb_dict_file = self._located(verb_dict_file, "conll05st", *_VERBS, download)
        self.target_dict_file = self._located(target_dict_file, "conll05st", *_TAGS, download)
        self.emb_file = self._located(emb_file, "conll05st", *_EMBEDDING, download)
        self.word_dict, self.predicate_dict, tags = (
            numbered(text_lines(Path(path).read_bytes()))
            for path in (self.word_dict_file, self.verb_dict_file, self.target_dict_file)
        )
        roles = sorted({tag[2:] for tag in tags if tag.startswith(("B-", "I-"))})
        self.label_dict = numbered([*(f"{x}-{role}" for role in roles for x in "BI"), "O"])
        self._read_sentences()

    def _read_sentences(self) -> None:
        """One file has a word on each line. The other has its lemma, and a column for each verb."""
        self.sentences: list[list[str]] = []
        self.predicates: list[str] = []
        self.labels: list[list[str]] = []
        names = [f"conll05st-release/test.wsj/{x}/test.wsj.{x}.gz" for x in ("words", "props")]
        files = map(gzip.decompress, read_named(self.data_file, names, self._name))
        lines = zip(*map(text_lines, files))
        for is_sentence, group in itertools.groupby(lines, lambda line: bool(line[1])):
            if is_sentence:
                words, rows = zip(*group)
                lemmas, *columns = zip(*map(str.split, rows))
                for verb, column in zip([x for x in lemmas if x != "-"], columns):
                    self.sentences.append(list(words))
                    self.predicates.append(verb)
                    self.labels.append(list(_tags(column)))

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        words, tags = self.sentences[idx], self.labels[idx]
        ids = [self.word_dict.get(x, _UNKNOWN) for x in ["bos", "bos", *words, "eos", "eos"]]
        verb = tags.index("B-V")
        repeated = [*ids[verb : verb + 5], self.predicate_dict.get(self.predicates[idx])]
        return (
            np.array(ids[2:-2]),
            *(np.full(len(words), each) for each in repeated),
            (abs(np.arange(len(words)) - verb) <= 2).astype(np.int64),
            np.array([self.label_dict.get(tag) for tag in tags]),
        )

    def __len__(self) -> int:
        return len(self.sentences)

    def get_dict(self) -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
        """The numbers of the words, of the verbs and of the tags."""
        return self.word_dict, self.predicate_dict, self.label_dict

    def get_embedding(self) -> str:
        """The path of the word vectors."""
        return self.emb_file
