"""Starts the product for one test, and ends whatever it started."""

from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from bed.kube import rights
from bed.kube.client import Kube
from bed.kube.webhooks import Webhooks
from bed.names import RECONCILER
from bed.pki import Pki
from bed.process import Process, tail
from bed.product import Changes, Daemon, Run, Server, binary, environment, run
from bed.support import unique

D = TypeVar("D", bound=Daemon)

# Longer than the 15 s that one call may take, and within the 30 s that an API server will wait.
PATIENT_CLOUD_TIMEOUT, PATIENT_WEBHOOK_TIMEOUT = "25s", 30


class Launcher:
    """Fixtures fill in `kube` and `env`, so the product finds whatever the test asked for.

    To a `patient` launcher's servers, a busy test machine does not look like a slow cloud.
    A test of the deadline itself passes `--cloud-timeout`.
    """

    def __init__(self, folder: Path, pki: Pki, patient: bool = False) -> None:
        self.folder, self.pki, self._patient = folder, pki, patient
        self.home = folder / "home"
        self.kube: Kube | None = None
        self.env: dict[str, object] = {}
        self.daemons: list[Daemon] = []
        self._webhooks: list[Webhooks] = []
        self._undo = ExitStack()

    def _environment(self, changes: Changes | None) -> dict[str, str]:
        return environment(self.home, {**self.env, **(changes or {})})

    def _as_installed(self, name: str, words: tuple[object, ...]) -> tuple[object, ...]:
        """In place of the administrator's kubeconfig, the reconciler gets the chart's rights."""
        if name != RECONCILER or not self.kube or self.kube.kubeconfig not in words:
            return words
        if not (rights.has_machine_api(self.kube) or "--no-machine-api" in words):
            words = (*words, "--no-machine-api")
        granted = rights.grant(self.kube, "reconciler", words)
        return tuple(granted if word == self.kube.kubeconfig else word for word in words)

    def run(
        self,
        *words: object,
        stdin: str = "",
        env: Changes | None = None,
        name: str = "machineguard",
    ) -> Run:
        """A command, with `home` as its folder. It sees a cluster only if given `--kubeconfig`."""
        return run(name, self._as_installed(name, words), self._environment(env), stdin)

    def start(self, *words: object) -> Process:
        """As `run`, for a command that the test has to work beside."""
        log = self.folder / f"{unique(str(words[0]))}.log"
        process = Process([binary("machineguard"), *words], log, self._environment(None))
        self._undo.callback(process.kill)
        process.start()
        return process

    def serve(
        self,
        *flags: object,
        env: Changes | None = None,
        pki: Pki | None = None,
        register: bool = True,
    ) -> Server:
        """A ready server. In a cluster it has the chart's rights, and replaces any earlier one."""
        log = self.folder / f"{unique('machineguard')}.log"
        if self.kube and "--kubeconfig" not in flags:
            flags = (*flags, "--kubeconfig", rights.grant(self.kube, "webhook", flags))
        if self._patient:
            env = {"MACHINEGUARD_CLOUD_TIMEOUT": PATIENT_CLOUD_TIMEOUT, **(env or {})}
        server = self._launch(
            Server(self.kube, pki or self.pki, flags, log, self._environment(env))
        )
        if self.kube:
            if self._patient:
                server.webhooks.timeout = PATIENT_WEBHOOK_TIMEOUT
            server.webhooks.reviews_tenants = "--tenant-namespace" in flags
            self._webhooks.append(server.webhooks)
            self._undo.callback(server.webhooks.remove)
            if register:
                for earlier in self._webhooks:
                    earlier.remove()
                server.webhooks.register()
        return server

    def daemon(self, name: str, *words: object, env: Changes | None = None) -> Daemon:
        words = self._as_installed(name, words)
        return self._launch(
            Daemon(name, words, self.folder / f"{unique(name)}.log", self._environment(env))
        )

    def _launch(self, daemon: D) -> D:
        self.daemons.append(daemon)
        self._undo.callback(daemon.kill)
        daemon.launch()
        return daemon

    def logs(self) -> list[tuple[str, str]]:
        return [(str(daemon.log_file), tail(daemon.log_file, 60)) for daemon in self.daemons]

    def close(self) -> None:
        self._undo.close()
