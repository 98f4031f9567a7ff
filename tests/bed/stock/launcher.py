"""Starts stock programs for one test, keeps them on loopback, and ends them."""

import ipaddress
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import psutil

from bed import ports
from bed.kube import rights
from bed.kube.client import Kube, ref
from bed.names import NAMESPACE
from bed.process import Process, bare_environment, tail
from bed.proxy.recorder import Proxy
from bed.stock.aws_fence import Gateway, require_fence
from bed.stock.programs import Program
from bed.support import HOST, BedError, unique, wait_for
from bed.web import fetch


def exposed_addresses(pid: int) -> list[str]:
    """Where a process listens, other than on loopback."""
    sockets = psutil.Process(pid).net_connections("tcp")
    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    return [f"{ip}:{port}" for ip, port in listening if not ipaddress.ip_address(ip).is_loopback]


class Controller(Process):
    """A stock program. After `kill` or a crash, `launch` starts it again."""

    def __init__(
        self,
        program: Program,
        kube: Kube,
        flags: Sequence[object],
        log_file: Path,
        env: Mapping[str, str],
    ) -> None:
        self._program, self._kube = program, kube
        self._health = f"{HOST}:{ports.reserve()}" if program.health_flag else None
        command = [program.binary(), *flags]
        if self._health:
            command.append(f"{program.health_flag}={self._health}")
        if program.metrics_flag:
            command.append(f"{program.metrics_flag}=0")
        super().__init__(command, log_file, env)

    def launch(self) -> None:
        if self._program.calls_aws:
            require_fence(self.env, self._kube)
        self.start(self._ready)

    def _ready(self) -> bool:
        # Any answer will do: one program has no health check, and the oldest redirects.
        healthy = not self._health or bool(fetch("GET", f"http://{self._health}/healthz").status)
        self.require_loopback()
        return healthy

    def require_loopback(self) -> None:
        if exposed := exposed_addresses(self.pid):
            self.kill()
            raise BedError(f"{self} listened on {', '.join(exposed)}: build it to bind {HOST}")


class Stock:
    def __init__(self, folder: Path, kube: Kube, aws_proxy: Proxy | None = None) -> None:
        self.folder, self.kube = folder, kube
        self.gateway = Gateway(folder / "gateway", aws_proxy) if aws_proxy else None
        self.controllers: list[Controller] = []
        self.undo = ExitStack()

    def start(
        self,
        program: Program,
        *flags: object,
        namespace: str = NAMESPACE,
        env: Mapping[str, str] | None = None,
    ) -> Controller:
        """A running program that watches `namespace`, under the account it has in OpenShift."""
        # Go takes the proxy for every host but loopback, so by default no other is reached.
        nowhere = f"http://{HOST}:{ports.closed_port()}"
        variables = {
            **bare_environment(self.folder / "stock-home"),
            "HTTP_PROXY": nowhere,
            "HTTPS_PROXY": nowhere,
            "AWS_EC2_METADATA_DISABLED": "true",
            "KUBECONFIG": str(self._kubeconfig(program.account)),
            "RELEASE_VERSION": program.release,
            **(self.gateway.env if self.gateway and program.calls_aws else {}),
            **(env or {}),
        }
        log = self.folder / f"{unique(program.file)}.log"
        log.touch()
        flags = (f"--namespace={namespace}", *flags)
        controller = Controller(program, self.kube, flags, log, variables)
        self.controllers.append(controller)
        self.undo.callback(controller.kill)
        controller.launch()
        return controller

    def _kubeconfig(self, account: str) -> Path:
        """The product knows a controller by its name. Its rights are not under test."""
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole"}
        binding = ref(
            "ClusterRoleBinding",
            account,
            roleRef=role | {"name": "cluster-admin"},
            subjects=[{"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}],
        )
        self.kube.apply(binding).check()
        user = f"system:serviceaccount:{NAMESPACE}:{account}"
        anything = {"verb": "*", "group": "*", "resource": "*"}
        wait_for("the rights", lambda: rights.may(self.kube, user, anything))
        return self.kube.kubeconfig_for(account)

    def logs(self) -> list[tuple[str, str]]:
        return [(str(each.log_file), tail(each.log_file, 40)) for each in self.controllers]

    def close(self) -> None:
        self.undo.close()
        if self.gateway:
            self.gateway.close()
