"""Loopback ports that stay ours for the whole run.

Binding port 0 and closing it would let another run, or an outgoing connection, take the port
before its server starts or while it restarts. So ports come from below the ephemeral range,
and runs agree on them by locking one byte per port of a shared file.
"""

import fcntl
import functools
import os
import random
import socket
import tempfile
import threading

from bed.support import HOST, BedError

RANGE = (23000, 32000)

_mine: set[int] = set()  # a process never conflicts with its own file locks
_guard = threading.Lock()


@functools.cache
def _lock_file() -> int:
    path = os.path.join(tempfile.gettempdir(), f"machineguard-ports-{os.getuid()}.lock")
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def reserve(count: int = 1) -> int:
    """Reserve `count` consecutive ports until this process ends, and return the first."""
    with _guard:
        for _ in range(1000):
            first = random.SystemRandom().randrange(*RANGE)
            ports = range(first, first + count)
            if _mine.intersection(ports):
                continue
            try:
                fcntl.lockf(_lock_file(), fcntl.LOCK_EX | fcntl.LOCK_NB, count, first)
            except OSError:
                continue
            _mine.update(ports)
            if all(map(is_free, ports)):
                return first
    raise BedError(f"no {count} free ports between {RANGE[0]} and {RANGE[1]}")


@functools.cache
def closed_port() -> int:
    """A port that refuses every connection."""
    return reserve()
