"""An installed chart, with the parts of a cluster that the bed lacks played by hand."""

import shutil
import subprocess
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from bed import ports
from bed.kube import rights
from bed.kube.client import Kube, ref
from bed.kube.helm import CHART, RELEASE, RELEASE_NAMESPACE, Helm, only
from bed.kube.kubelet import Pod
from bed.launcher import PATIENT_CLOUD_TIMEOUT, PATIENT_WEBHOOK_TIMEOUT
from bed.names import NAMESPACE
from bed.process import Process, tail
from bed.support import HOST, BedError, Json, wait_for


class Release:
    """`webhook` is the one replica that runs. `env` is added to every pod's."""

    webhook: Pod

    def __init__(
        self, kube: Kube, folder: Path, env: Mapping[str, object], tool: str = "helm"
    ) -> None:
        self._kube, self._folder, self._env = kube, folder, env
        self.helm = Helm(folder / "helm", kube.kubeconfig, tool)
        self.minor_version = int(
            kube.request("GET", "/version").check()["gitVersion"].split(".")[1]
        )
        self._processes: list[Process] = []

    def install(self, values: Json | None = None) -> None:
        self.deploy(values)
        self.start()

    def deploy(self, values: Json | None = None, *flags: str) -> str:
        """Run Helm, with no other values but those that keep it on loopback. No pod runs yet."""
        if self.minor_version < 21:  # as OpenShift does
            labels = {"metadata": {"labels": {"name": NAMESPACE}}}
            self._kube.patch(ref("Namespace", NAMESPACE), labels).check()
        return self.helm.install(self.loopback_values() | (values or {}), *flags)

    @staticmethod
    def loopback_values() -> Json:
        port = ports.reserve(3)
        return {
            "listenAddress": HOST,
            "webhook.port": port,
            "webhook.adminPort": port + 1,
            "reconciler.adminPort": port + 2,
        }

    def patient_chart(self, defaults: Json | None = None) -> Path:
        """For the manual's commands: a copy of the chart whose defaults stay on loopback."""
        file = shutil.copytree(CHART, self._folder / "chart") / "values.yaml"
        values = yaml.safe_load(file.read_text())
        # A busy test machine must not look like a slow cloud.
        patient = {
            "webhook.cloudTimeout": PATIENT_CLOUD_TIMEOUT,
            "webhook.timeoutSeconds": PATIENT_WEBHOOK_TIMEOUT,
        }
        for path, value in (self.loopback_values() | patient | (defaults or {})).items():
            group, _, name = path.rpartition(".")
            (values[group] if group else values)[name] = value
        file.write_text(yaml.safe_dump(values))
        return file.parent

    def start_while_helm_waits(
        self, install: Callable[[], str], prepare: Callable[[], None] = lambda: None
    ) -> None:
        """`install` runs Helm with `--wait`. `prepare` plays the operators that the pods need."""
        with ThreadPoolExecutor() as pool:
            helm = pool.submit(install)
            last = ref("ValidatingWebhookConfiguration", RELEASE)
            wait_for("Helm to wait", lambda: helm.done() or self._kube.exists(last))
            if not helm.done():
                prepare()
                self.start()
                for component in ("webhook", "reconciler"):
                    self.report_ready(component)
            if "STATUS: deployed" not in helm.result():
                raise BedError(f"helm install failed: {helm.result()}")

    def report_ready(self, component: str) -> None:
        """For `--wait`. Helm 3 takes a paused Deployment for ready, and Helm 4 reads its status."""
        pause = {"spec": {"paused": True}}
        deployment = self._kube.patch(self.stored("Deployment", component), pause).check()
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        status = {
            "observedGeneration": deployment["metadata"]["generation"],
            "conditions": [
                {"type": "Available", "status": "True"},
                {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
            ],
        }
        replicas = deployment["spec"]["replicas"]
        self._kube.set_status(deployment, status | dict.fromkeys(counts, replicas))

    def start(self) -> None:
        self.roll_out()
        self._route()

    def stored(self, kind: str, component: str = "webhook") -> Json:
        """The release's one object of this kind, as the API server has it."""
        return self._kube.get(only(self.helm.manifest(), kind, component))

    def roll_out(self) -> None:
        """Replace the webhook with one from the Deployment as it is now."""
        self._stop()
        self.webhook = self._pod(self.stored("Deployment")["spec"]["template"])
        self.webhook.launch()

    def start_reconciler(self) -> Pod:
        pod = self._pod(self.stored("Deployment", "reconciler")["spec"]["template"])
        pod.launch()
        return pod

    def _route(self) -> None:
        """In place of kube-proxy, make the Service an alias of loopback if it leads to the pod."""
        service = self.stored("Service")
        spec = service["spec"]
        if not spec["selector"].items() <= self.webhook.labels.items():
            raise BedError("the Service does not select the pod")
        if any(port["port"] != self.webhook.port(port["targetPort"]) for port in spec["ports"]):
            raise BedError("the Service's ports are not the pod's")
        unset = dict.fromkeys(["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"])
        alias = {"type": "ExternalName", "externalName": HOST}
        self._kube.patch(service, {"spec": unset | alias}).check()

    def test(self) -> tuple[bool, Pod]:
        """Whether `helm test` passed, and the pod that it ran."""
        hooks = self.helm.hooks()
        wanted = only(hooks, "Pod")
        self._kube.delete(wanted)  # a failed run leaves it for its log
        helm = Process(self.helm.command("test", RELEASE), self._folder / "test.log", self.helm.env)
        self._processes.append(helm)
        helm.start(lambda: self._kube.exists(wanted))
        pod = self._pod(self._kube.get(wanted))
        user = f"system:serviceaccount:{RELEASE_NAMESPACE}:{pod.spec['serviceAccountName']}"
        for role in (hook for hook in hooks if "rules" in hook):
            rights.wait_for_role(self._kube, user, role)
        pod.start()
        self._kube.set_status(wanted, {"phase": "Failed" if pod.wait() else "Succeeded"})
        try:
            return helm.wait() == 0, pod
        except subprocess.TimeoutExpired as error:
            raise BedError(f"helm test did not end: {helm.log}") from error

    def may(self, pod: Pod, verb: str, resource: str, namespace: str) -> bool:
        """Whether RBAC lets the pod's account do this, to a Machine API or core resource."""
        group = "machine.openshift.io" if "machine" in resource else ""
        action = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
        user = f"system:serviceaccount:{RELEASE_NAMESPACE}:{pod.spec['serviceAccountName']}"
        return rights.may(self._kube, user, action)

    def _pod(self, manifest: Json) -> Pod:
        pod = Pod(self._kube, manifest, RELEASE_NAMESPACE, self._folder, self._env)
        self._processes.append(pod)
        return pod

    def _stop(self) -> None:
        for process in self._processes:
            process.kill()

    def logs(self) -> str:
        files = {process.log_file for process in self._processes if process.log_file.exists()}
        return "\n".join(f"{file}:\n{tail(file)}" for file in sorted(files))

    def close(self) -> None:
        self._stop()
        self.helm.uninstall()
