"""A child process with a log file, which is ended by its pid."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bed.support import TESTS, BedError, UnavailableError, wait_for

# For a Python child that imports the bed, and is to write nothing into the checkout.
BED_IMPORTS = {"PYTHONPATH": str(TESTS), "PYTHONPYCACHEPREFIX": sys.pycache_prefix or ""}

# A shell ignores SIGINT in a background job. Children would inherit that, and tests send Ctrl-C.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def find_tool(name: str) -> str:
    """The program named by MACHINEGUARD_<NAME>, else the one on PATH."""
    wanted = os.environ.get("MACHINEGUARD_" + re.sub(r"\W", "_", name.upper())) or name
    if found := shutil.which(wanted):
        return os.path.abspath(found)
    raise UnavailableError(f"{wanted} was not found; run `tests/run setup`")


def bare_environment(home: Path) -> dict[str, str]:
    """No proxy, no KUBECONFIG, no cloud variable and nothing from the user's home."""
    home.mkdir(parents=True, exist_ok=True)
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}


def tail(log: Path, lines: int = 30) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])


class Process:
    """Can be started again after it has stopped; the log keeps growing."""

    def __init__(self, command: Sequence[object], log_file: Path, env: Mapping[str, str]) -> None:
        self.command = [str(word) for word in command]
        self.log_file = log_file
        self.env = dict(env)
        self._child: subprocess.Popen[bytes] | None = None

    def __str__(self) -> str:
        return self.log_file.stem

    def start(self, ready: Callable[[], object] | None = None, timeout: float = 120) -> None:
        """Start, and wait until `ready` is true. A connection error counts as not yet."""
        if self.running:
            raise BedError(f"{self} is already running")
        with self.log_file.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.log_file.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if ready:
            self._wait_until(ready, timeout)

    def _wait_until(self, ready: Callable[[], object], timeout: float) -> None:
        def probe() -> object:
            if not self.running:
                raise BedError(f"{self} exited with status {self.wait()} while starting")
            try:
                return ready()
            except OSError:
                return False

        try:
            wait_for(f"{self} to be ready", probe, timeout)
        except BaseException as error:
            self.kill()
            error.add_note(f"The end of {self.log_file}:\n{tail(self.log_file)}")
            raise

    @property
    def _started(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise BedError(f"{self} was never started")
        return self._child

    @property
    def pid(self) -> int:
        return self._started.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def signal(self, number: int) -> None:
        self._started.send_signal(number)

    def wait(self, timeout: float = 60) -> int:
        return self._started.wait(timeout)

    def stop(self, timeout: float = 30) -> int:
        """SIGTERM, then SIGKILL after `timeout`. Returns the exit status."""
        self.signal(signal.SIGTERM)
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            return self.wait()

    def kill(self) -> None:
        if self.running:
            self.signal(signal.SIGKILL)
            self.wait()
