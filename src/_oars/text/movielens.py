"""MovieLens 1M."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from _oars.data.published import File, PublishedDataset
from _oars.text.vocabulary import numbered, text_lines
from _oars.utils.archives import read_named

URL = "https://dataset.bj.bcebos.com/movielens%2Fml-1m.zip"
MD5 = "c4d9eecfca2ab87c1945afe126590906"
age_table = [1, 18, 25, 35, 45, 50, 56]  # where each age group starts


class MovieInfo:
    def __init__(self, index: int | str, categories: list[str], title: str) -> None:
        self.index, self.categories, self.title = int(index), categories, title

    def value(
        self, categories_dict: Mapping[str, int], movie_title_dict: Mapping[str, int]
    ) -> list[list[int]]:
        genres = [categories_dict[each] for each in self.categories]
        return [[self.index], genres, [movie_title_dict[x] for x in self.title.lower().split()]]

    def __repr__(self) -> str:
        return f"<MovieInfo id({self.index}), title({self.title}), categories({self.categories})>"


class UserInfo:
    def __init__(self, index: int | str, gender: str, age: int | str, job_id: int | str) -> None:
        self.index, self.is_male = int(index), gender == "M"
        self.age, self.job_id = age_table.index(int(age)), int(job_id)

    def value(self) -> list[list[int]]:
        return [[self.index], [int(not self.is_male)], [self.age], [self.job_id]]

    def __repr__(self) -> str:
        gender, age = "M" if self.is_male else "F", age_table[self.age]
        return f"<UserInfo id({self.index}), gender({gender}), age({age}), job({self.job_id})>"


class Movielens(PublishedDataset):
    """A million ratings of films, by GroupLens Research (Harper and Konstan, 2015).

    A sample is eight arrays: the user's number, sex, age group and job; the film's number, genres
    and the words of its title; and the rating, as twice the stars less 5.

    Args:
        test_ratio: The chance that a rating is in the test split.
        rand_seed: Decides the split.
    """

    def __init__(
        self,
        data_file: File | None = None,
        mode: str = "train",
        test_ratio: float = 0.1,
        rand_seed: int = 0,
        download: bool = True,
    ) -> None:
        self.mode = self._chosen("mode", mode.lower(), ("train", "test"))
        self.data_file = self._located(data_file, "sentiment", URL, MD5, download)
        self.test_ratio, self.rand_seed = test_ratio, rand_seed
        names = [f"ml-1m/{each}.dat" for each in ("movies", "users", "ratings")]
        movies, users, ratings = map(_rows, read_named(self.data_file, names, self._name))
        self.user_info = {int(row[0]): UserInfo(*row[:4]) for row in users}
        self.movie_info = {
            int(index): MovieInfo(index, genres.split("|"), re.sub(r"\(\d+\)$", "", title))
            for index, title, genres in movies
        }
        films = self.movie_info.values()
        self.categories_dict = numbered(sorted({x for film in films for x in film.categories}))
        words = {word for film in films for word in film.title.lower().split()}
        self.movie_title_dict = numbered(sorted(words))

        by_user = {n: user.value() for n, user in self.user_info.items()}
        by_film = {x.index: x.value(self.categories_dict, self.movie_title_dict) for x in films}
        draw = np.random.RandomState(rand_seed).random
        self.data: list[list[list[Any]]] = [
            [*by_user[int(user)], *by_film[int(film)], [float(stars) * 2 - 5]]
            for user, film, stars, _ in ratings
            if (draw() < test_ratio) == (self.mode == "test")
        ]

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        return tuple(map(np.array, self.data[idx]))

    def __len__(self) -> int:
        return len(self.data)


def _rows(content: bytes) -> Iterator[list[str]]:
    return (line.split("::") for line in text_lines(content, "latin-1") if line)
