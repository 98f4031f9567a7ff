"""A real OpenStack control plane on loopback, for tests.

Usage: python -m bed.openstack COMMAND

  up DIR [BASE_PORT]   start a fresh cloud with its state in DIR
  down DIR             stop it

Keystone, Glance, Placement, Neutron, Nova and Cinder are upstream's unmodified
Zed code. Only the hardware is pretend: Nova's own fake hypervisor, a Neutron
driver that binds every port, and a Cinder driver that stores nothing. Each
service is one process, so oslo.messaging's in-memory transport stands in for
a message broker.

The cloud listens on 127.0.0.1, ports BASE_PORT to BASE_PORT+6, by default free ones.
Its passwords are fixed and public: it is for tests only. `up` writes:

  DIR/clouds.yaml   clouds `openstack` (a member), `openstack-appcred` (the
                    same user, by application credential) and `admin`
  DIR/seed.json     endpoints, and the id of everything that was seeded
  DIR/log/          one log per service, with a line per request

`up` returns once the cloud is ready, needs no root, and wipes what an earlier
`up` left in DIR. Quotas are upstream's defaults (10 servers, 20 cores, 50 GiB
of RAM); the `admin` cloud can change them.
"""

import signal
import sys
import time

from bed.openstack.layout import PORT_COUNT, Bed
from bed.openstack.lifecycle import down, up
from bed.ports import reserve
from bed.support import BedError


def start(folder: str, port: int) -> None:
    # As an exception, so that `up` stops what it has started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("openstack bed: terminated"))
    began = time.monotonic()
    bed = Bed(folder, port)
    up(bed)
    print(f"OpenStack is up after {time.monotonic() - began:.0f} s: {bed.dir / 'clouds.yaml'}")


def main(arguments: list[str]) -> None:
    match arguments:
        case ["up", folder]:
            start(folder, reserve(PORT_COUNT))
        case ["up", folder, port] if port.isdecimal() and 1024 <= int(port) <= 65529:
            start(folder, int(port))
        case ["down", folder]:
            down(Bed.existing(folder))
        case ["-h" | "--help" | "help"]:
            print(__doc__)
        case _:
            print(__doc__, file=sys.stderr)
            sys.exit(2)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (BedError, OSError) as failure:
        sys.exit(f"openstack bed: {failure}")
