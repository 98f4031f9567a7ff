"""Starts and stops a cloud. Its processes are detached, and found again through pid files."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bed.openstack.configuration import write_configuration
from bed.openstack.layout import DATABASES, PORT_COUNT, SERVICES, START_TIMEOUT, Bed
from bed.openstack.pipelines import write_pipelines
from bed.openstack.seed import seed
from bed.ports import is_free, is_listening, reserve
from bed.process import BED_IMPORTS, bare_environment, find_tool, tail
from bed.support import HOST, BedError, UnavailableError, wait_for

Child = subprocess.Popen[bytes]


def identity_of(pid: int | str) -> str | None:
    """What tells this process from a later one with the same pid; None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, start_time = fields[0], fields[19]
    return None if state == "Z" else start_time


def running(bed: Bed) -> Iterator[tuple[str, int]]:
    """Yield (name, pid) for each recorded process that is still alive."""
    for record in sorted(bed.run.glob("*.pid")):
        pid, identity = record.read_text().split()
        if identity_of(pid) == identity:
            yield record.stem, int(pid)


def start(bed: Bed, name: str, command: list[str]) -> Child:
    env = bare_environment(bed.state) | {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        **BED_IMPORTS,
        "EVENTLET_NO_GREENDNS": "yes",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with open(bed.log / f"{name}.log", "ab") as log:
        process = subprocess.Popen(
            command,
            cwd=bed.state,
            env=env,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    (bed.run / f"{name}.pid").write_text(f"{process.pid} {identity_of(process.pid)}\n")
    return process


def wait_until_listening(bed: Bed, processes: dict[str, Child]) -> None:
    waiting = set(processes)

    def ready() -> bool:
        for name, process in processes.items():
            if process.poll() is not None:
                log = bed.log / f"{name}.log"
                raise BedError(f"{name} exited while starting; the end of {log}:\n{tail(log)}")
        waiting.difference_update([name for name in waiting if is_listening(bed.port(name))])
        return not waiting

    wait_for(", ".join(processes), ready, START_TIMEOUT)


def start_database(bed: Bed, mysqld: str) -> Child:
    """Start a throwaway MySQL: no password, no durability.

    Not SQLite, which answers "database is locked" when servers are created
    side by side. The collation is the default for utf8, and it shows through
    the APIs: name filters ignore case.
    """
    data = bed.state / "mysql"
    setup = bed.etc / "databases.sql"
    setup.write_text("".join(f"CREATE DATABASE {name};\n" for name in DATABASES))
    command = [
        mysqld,
        "--no-defaults",
        f"--datadir={data}",
        f"--bind-address={HOST}",
        f"--port={bed.port('mysql')}",
        "--socket=mysql.sock",
        "--loose-mysqlx=OFF",  # a second protocol, which would listen on every interface
        "--secure-file-priv=NULL",
        "--skip-log-bin",
        "--performance-schema=OFF",
        "--character-set-server=utf8mb3",
        "--collation-server=utf8mb3_general_ci",
        "--max-connections=500",
        "--innodb-redo-log-capacity=32M",
        "--innodb-file-per-table=0",
        "--innodb-flush-log-at-trx-commit=0",
        "--innodb-flush-method=nosync",
        "--innodb-doublewrite=OFF",
    ]
    if os.geteuid() == 0:
        command.append("--user=root")
    if start(bed, "mysql", [*command, "--initialize-insecure"]).wait(START_TIMEOUT):
        raise BedError(f"mysql could not create its files:\n{tail(bed.log / 'mysql.log')}")
    return start(bed, "mysql", [*command, f"--init-file={setup}"])


def find_python() -> str:
    """The interpreter into which `tests/setup` installed the services."""
    python = find_tool("openstack-python")
    if not (Path(python).parent / "nova-api").exists():
        raise UnavailableError(f"{python} lacks OpenStack; run `tests/run setup`")
    return python


def up(bed: Bed) -> None:
    python, mysqld = find_python(), os.path.realpath(find_tool("mysqld-8.4"))
    if set(str(bed.dir)) & set("$%#?\n"):
        raise BedError("DIR cannot contain $, %, # or ?: configuration files give them a meaning")
    bed.dir.mkdir(parents=True, exist_ok=True)
    if any(bed.dir.iterdir()) and not (bed.dir / Bed.MARKER).exists():
        raise BedError(f"{bed.dir} is not empty and was not made by `up`")
    if any(running(bed)):
        raise BedError(f"a cloud is already running in {bed.dir}; run `down` first")
    for name in [*SERVICES, "mysql"]:
        if not is_free(bed.port(name)):
            raise BedError(f"port {bed.port(name)} is in use")

    (bed.dir / Bed.MARKER).write_text(f"{bed.base_port}\n")
    for output in ("clouds.yaml", "seed.json"):
        (bed.dir / output).unlink(missing_ok=True)
    for folder in Bed.FOLDERS:
        shutil.rmtree(bed.dir / folder, ignore_errors=True)
        (bed.dir / folder).mkdir(mode=0o700)
    write_configuration(bed)
    write_pipelines(bed)

    # Whatever interrupts the start, leave nothing running.
    try:
        processes = {"mysql": start_database(bed, mysqld)}
        wait_until_listening(bed, processes)
        for name in SERVICES:
            command = [python, "-Psu", "-m", "bed.openstack.serve", str(bed.dir), name]
            processes[name] = start(bed, name, command)
        wait_until_listening(bed, processes)
        seed(bed)
    except BaseException:
        down(bed)
        raise


def down(bed: Bed) -> None:
    # Nothing here is worth a graceful stop: the next `up` starts afresh.
    for _, pid in running(bed):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for("the processes to end", lambda: not any(running(bed)), timeout=30)
    for record in bed.run.glob("*.pid"):
        record.unlink()


@contextlib.contextmanager
def shared_or_own(folder: Path) -> Iterator[Bed]:
    """The cloud that MACHINEGUARD_OPENSTACK_DIR names, else one in `folder` for the block."""
    if shared := os.environ.get("MACHINEGUARD_OPENSTACK_DIR"):
        if not (Path(shared, Bed.MARKER).exists() and any(running(Bed.existing(shared)))):
            raise BedError(f"no cloud is running in {shared}: `tests/run openstack up {shared}`")
        yield Bed.existing(shared)
        return
    bed = Bed(folder, reserve(PORT_COUNT))
    up(bed)
    try:
        yield bed
    finally:
        down(bed)
        shutil.rmtree(bed.state)
