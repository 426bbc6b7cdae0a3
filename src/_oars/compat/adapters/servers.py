"""Waiting for servers that a library has started."""

import socket
import time
from collections.abc import Iterable

_PAUSE = 0.1  # seconds


def wait_server_ready(endpoints: Iterable[str]) -> None:
    """Return once each of the `endpoints`, such as "127.0.0.1:8080", has accepted a connection."""
    if isinstance(endpoints, str):
        raise AssertionError(f"wait_server_ready: expected a list of endpoints, got {endpoints!r}")
    for endpoint in endpoints:
        host, _, port = endpoint.rpartition(":")
        while not _accepts(host, int(port)):
            time.sleep(_PAUSE)


def _accepts(host: str, port: int) -> bool:
    with socket.socket() as connection:
        connection.settimeout(2)
        return connection.connect_ex((host, port)) == 0
