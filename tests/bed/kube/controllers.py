"""The pod of the stock controllers, with a kubelet that serves its logs to the API server."""

from datetime import UTC, datetime, timedelta

from bed.kube.client import Kube, ref
from bed.pki import Pki
from bed.proxy.faults import Request
from bed.proxy.recorder import Proxy
from bed.support import HOST, Json, unique
from bed.web import Response

CONTAINERS = ("machineset-controller", "machine-controller", "nodelink-controller")


def ago(**interval: float) -> str:
    return (datetime.now(UTC) - timedelta(**interval)).strftime("%Y-%m-%dT%H:%M:%SZ")


def klog(severity: str, message: str, source: str = "controller.go:170") -> str:
    """One line as the controllers write it. `severity` is I, W or E."""
    return f"{severity}{datetime.now(UTC):%m%d %H:%M:%S.%f}       1 {source}] {message}\n"


def nil_map_panic(machine: str) -> str:
    """The end of the log of a provider that died while it deleted `machine`."""
    steps = ("reconciling Machine", "reconciling machine triggers delete", "deleting machine")
    what = "assignment to entry in nil map"
    return (
        "".join(klog("I", f"{machine}: {step}") for step in steps)
        + klog("E", f'Observed a panic: "{what}" ({what})', "runtime.go:78")
        + f"goroutine 310 [running]:\npanic: {what} [recovered]\n\tpanic: {what}\n\n"
        + "goroutine 310 [running]:\nmachine.(*Reconciler).delete(0xc000a1b2c0)\n"
    )


class Controllers(Proxy):
    """Every container runs until it is told to `crash`. `logs` and `previous` are by container."""

    def __init__(self, kube: Kube, pki: Pki) -> None:
        super().__init__({"kubelet": ""}, pki)
        self._kube = kube
        self.logs: dict[str, str] = {}
        self.previous: dict[str, str] = {}
        node = kube.create(ref("Node", unique("controllers"))).check()
        self.node = kube.set_status(
            node,
            {
                "addresses": [{"type": "InternalIP", "address": HOST}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": int(self.url.rpartition(":")[2])}},
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        )
        spec = {
            "nodeName": node["metadata"]["name"],
            "containers": [{"name": name, "image": name} for name in CONTAINERS],
        }
        pod = ref("Pod", unique("machine-api-controllers"), spec=spec)
        pod["metadata"]["labels"] = {"api": "clusterapi", "k8s-app": "controller"}
        self.pod = kube.create(pod).check()
        self._statuses: dict[str, Json] = {}
        for name in CONTAINERS:
            self.run(name)

    def run(self, container: str) -> None:
        running = {"running": {"startedAt": ago(hours=1)}}
        self._report(container, ready=True, restartCount=0, state=running)

    def crash(self, container: str, log: str) -> None:
        """While a container waits to restart, both of its logs are that of its last run."""
        self.logs[container] = self.previous[container] = log
        ended = {"exitCode": 2, "reason": "Error", "finishedAt": ago(minutes=1)}
        self._report(
            container,
            ready=False,
            restartCount=14,
            state={"waiting": {"reason": "CrashLoopBackOff"}},
            lastState={"terminated": ended},
        )

    def _report(self, container: str, **status: object) -> None:
        self._statuses[container] = {"name": container, "image": container, "imageID": ""} | status
        statuses = list(self._statuses.values())
        self.pod = self._kube.set_status(
            self.pod, {"phase": "Running", "containerStatuses": statuses}
        )

    def forward(self, request: Request) -> Response:
        container = request.path.rpartition("/")[2]
        if "previous=true" not in request.query_string:
            return Response(200, self.logs.get(container, "").encode())
        if container not in self.previous:
            return Response(400, f'previous terminated container "{container}" not found'.encode())
        return Response(200, self.previous[container].encode())
