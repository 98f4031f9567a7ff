"""The command line."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from bed.web import is_loopback
from benchmark.growth import GROWTH
from benchmark.tenants import CLUSTERS_PER_ACCOUNT

# The flag, its default, its least value, and its meaning.
SIZES = (
    ("--rounds", 3, 1, "runs of each case in load, tenants, api, check, repo and triage"),
    ("--simultaneous", 1000, 1, "Machines in burst"),
    ("--requests", 200, 1, "requests in each run of api"),
    ("--clusters", 200, CLUSTERS_PER_ACCOUNT, "clusters in clusters"),
    ("--names", 100_000, 2, "image names in names"),
    ("--soak-seconds", 600, 2, "the length of soak"),
    ("--manifests", 10_000, GROWTH, "the larger size in check and repo"),
    ("--healthy", 200, GROWTH, "the larger size in triage"),
    ("--sets", 200, GROWTH, "the larger size in audit"),
)


def _at_least(least: float, parse: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := parse(text)) >= least:
            raise ArgumentTypeError(f"must be at least {least}")
        return value

    return number


def _loopback_url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme != "https" or not is_loopback(parts.hostname or ""):
        raise ArgumentTypeError("must be an https URL on loopback")
    return text


def parse(titles: Mapping[str, str]) -> Namespace:
    """`measurements` comes back in the order of `titles`."""
    parser = ArgumentParser(
        "tests/bench",
        description="Measures the binaries in MACHINEGUARD_BIN_DIR, by default the release build.",
        epilog="measurements:\n" + "\n".join(f"  {k:10}{title}" for k, title in titles.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("measurements", nargs="*", metavar="MEASUREMENT", help="by default, all")
    add("--stock", type=Path, metavar="DIR", help="compare with the stock webhook built in DIR")
    add("--peer-validate", type=_loopback_url, metavar="URL", help="or with this running webhook")
    add("--peer-mutate", type=_loopback_url, metavar="URL", help="of the same webhook")
    add("--peer-ca", type=Path, metavar="FILE", help="the CA of its certificate")
    add("--peer-pid", type=int, metavar="PID", help="its process, for CPU and memory")
    add("--review", type=Path, metavar="FILE", help="another AdmissionReview for load")
    add(
        "--cloud",
        choices=("aws", "openstack"),
        help="only this one in cold and tenants; aws, also in load",
    )
    add("--seconds", type=_at_least(0.1, float), default=1.5, help="of each run in load (1.5)")
    for flag, default, least, meaning in SIZES:
        text = f"{meaning} ({default})"
        add(flag, type=_at_least(least, int), default=default, metavar="N", help=text)

    options = parser.parse_intermixed_args()
    if unknown := set(options.measurements) - set(titles):
        parser.error(f"no such measurement: {', '.join(sorted(unknown))}")
    options.measurements = [name for name in titles if name in (options.measurements or titles)]
    peer = (options.peer_validate, options.peer_mutate, options.peer_ca)
    if (any(peer) or options.peer_pid) and not all(peer):
        parser.error("a peer needs --peer-validate, --peer-mutate and --peer-ca")
    if options.stock and any(peer):
        parser.error("give --stock or a peer, not both")
    if options.peer_pid and not Path(f"/proc/{options.peer_pid}").is_dir():
        parser.error(f"no process has the pid {options.peer_pid}")
    for path in (options.peer_ca, options.review):
        if path and not path.is_file():
            parser.error(f"no such file: {path}")
    return options
