"""Messages between two processes, with no wait that cannot be broken off.

A multiprocessing Queue or Pipe blocks for good if its peer dies in the middle of a message.
"""

import socket
from collections.abc import Callable

HEARTBEAT = 0.1  # seconds between the checks of one who waits


class Channel:
    """`check` is called during every wait, and raises to end it. EOFError means the peer left."""

    def __init__(self, end: socket.socket, check: Callable[[], None]) -> None:
        end.settimeout(HEARTBEAT)
        self._end, self._check = end, check

    def send(self, message: bytes) -> None:
        self._move(self._end.send, len(message).to_bytes(8))
        self._move(self._end.send, message)

    def receive(self) -> bytearray:
        self._move(self._end.recv_into, length := bytearray(8))
        self._move(self._end.recv_into, message := bytearray(int.from_bytes(length)))
        return message

    def _move(self, some: Callable[[memoryview], int], data: bytes | bytearray) -> None:
        rest = memoryview(data)
        while rest:
            try:
                count = some(rest)
            except TimeoutError:
                self._check()
                continue
            except ConnectionError:
                count = 0
            if not count:
                raise EOFError
            rest = rest[count:]
