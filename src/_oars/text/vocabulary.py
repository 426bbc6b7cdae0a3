"""From words to their numbers."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import Any


def numbered(words: Iterable[Any]) -> dict[Any, int]:
    return {word: number for number, word in enumerate(words)}


def frequent(counts: Counter[Any], cutoff: int) -> dict[Any, int]:
    """The words that occur over `cutoff` times, commonest first, and then "<unk>" for the rest."""
    kept = [word for word, count in counts.items() if count > cutoff]
    return numbered([*sorted(kept, key=lambda word: (-counts[word], os.fsencode(word))), "<unk>"])


def text_lines(content: bytes, encoding: str = "utf-8-sig") -> list[str]:
    """Stripped. They are cut as bytes, since `str` would also cut at some letters of Latin-1."""
    return [line.decode(encoding).strip() for line in content.splitlines()]
