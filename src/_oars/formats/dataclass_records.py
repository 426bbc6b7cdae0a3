"""Reads a pickle's dataclasses, such as a trainer's state, and runs none of their code.

While the file is read, each instance is an inert record, so the file can call no method of it.
"""

import pickle
import sys
import weakref
from typing import Any, NoReturn

_OWN_WAYS = ("__del__", "__setstate__", "__slots__", "__getnewargs__", "__getnewargs_ex__")


class Untrusted(pickle.UnpicklingError):
    """The file asks for something that is not plain data. The message names it."""


class Record:
    """Becomes an instance of its dataclass once all is read."""

    def __hash__(self) -> NoReturn:
        raise Untrusted("a dataclass as a key")


class Token:
    """Stands for a dataclass. A file may only ask for blank instances of it."""

    def __init__(self, kind: type, name: str) -> None:
        self.kind, self.name = kind, name

    def __call__(self, *_: Any) -> NoReturn:
        raise Untrusted(self.name)


def _is_plain(kind: Any) -> bool:
    """Whether it is a dataclass whose instances are their attributes and nothing more."""
    if type(kind) is not type or "__dataclass_fields__" not in vars(kind):
        return False
    bases = [vars(base) for base in kind.__mro__[:-1]]
    return not any("__new__" in base or base.get(name) for base in bases for name in _OWN_WAYS)


class Dataclasses:
    """Those of one file. Only a module that the program has imported can supply one."""

    def __init__(self) -> None:
        self._records: list[tuple[Record, type]] = []
        self._tokens = weakref.WeakSet[Token]()

    def token(self, module: str, name: str) -> Token:
        kind: Any = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if not _is_plain(kind):
            raise Untrusted(f"{module}.{name}")
        self._tokens.add(token := Token(kind, f"{module}.{name}"))
        return token

    def blank(self, token: Token) -> Record:
        self._records.append((Record(), token.kind))
        return self._records[-1][0]

    def finish(self) -> None:
        """Once the unpickler is gone, a token that is left is a class that the file holds."""
        for token in self._tokens:
            raise Untrusted(token.name)
        for record, kind in self._records:
            record.__class__ = kind
