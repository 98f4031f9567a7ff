"""Usage: python -m bed.playground [aws|openstack]"""

import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bed.playground.tour import write_tour
from bed.playground.world import World, say
from bed.process import tail
from bed.product import binary
from bed.support import BedError

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def ignore_endings() -> None:
    """So that a second Ctrl-C cannot cut the clean-up short."""
    for number in ENDINGS:
        signal.signal(number, signal.SIG_IGN)


def end(*_: object) -> None:
    ignore_endings()
    sys.exit()


def main(cloud: str | None = None) -> None:
    binary("machineguard")  # fails before anything slow has started
    for number in ENDINGS:
        signal.signal(number, end)
    with ExitStack() as undo:
        try:
            folder = tempfile.TemporaryDirectory(prefix="machineguard-playground-")
            world = World(Path(undo.enter_context(folder)), cloud, undo)
            say(write_tour(world))
            while world.server.running:
                time.sleep(0.5)
            raise BedError(f"machineguard exited:\n{tail(world.server.log_file)}")
        finally:
            ignore_endings()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (BedError, OSError) as failure:
        sys.exit("\n".join([f"tests/playground: {failure}", *getattr(failure, "__notes__", [])]))
