"""Stands in for the kubelet: runs a pod's one container as a local process.

The command, arguments, environment, volumes, readiness probe and ServiceAccount are the pod's.
There is no image or isolation, mount paths are rewritten to folders, and the account's token
comes in a kubeconfig.
"""

import base64
import shutil
from collections.abc import Mapping
from pathlib import Path

from bed.kube.client import Kube, ref
from bed.process import Process
from bed.product import binary, environment
from bed.support import HOST, Json, unique
from bed.web import Response, fetch

# Beside the pods' folders: stands for the image's /etc/ssl/certs, where a pod names that.
IMAGE_ROOTS = "image-roots"


def project(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace all of a volume's files at once, by swapping the `..data` link that they share."""
    data, generation = folder / "..data", folder / unique("..generation")
    previous = data.resolve() if data.exists() else None
    generation.mkdir(parents=True)
    for name, content in files.items():
        (generation / name).write_bytes(content)
    (folder / "..data_tmp").symlink_to(generation.name)
    (folder / "..data_tmp").replace(data)
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(Path("..data", name))
    if previous:
        shutil.rmtree(previous)


class Pod(Process):
    """`pod` is a Pod or a Deployment's template. `env` adds to the container's own."""

    def __init__(
        self, kube: Kube, pod: Json, namespace: str, folder: Path, env: Mapping[str, object]
    ) -> None:
        self._kube, self._namespace = kube, namespace
        self.spec, self.labels = pod["spec"], pod["metadata"]["labels"]
        (self.container,) = self.spec["containers"]
        self._account = self.spec["serviceAccountName"]
        self.folder = folder / unique(self.container["name"])

        program, *words = self.container["command"] + self.container["args"]
        declared = {var["name"]: self._local(var["value"]) for var in self.container.get("env", [])}
        identity = {"KUBECONFIG": kube.kubeconfig_for(self._account, namespace)}
        super().__init__(
            [binary(program), *map(self._local, words)],
            self.folder.with_suffix(".log"),
            environment(self.folder / "home", {**env, **identity, **declared}),
        )
        self.sync_volumes()

    def _local(self, text: str) -> str:
        for mount in self.container.get("volumeMounts", []):
            text = text.replace(mount["mountPath"], str(self.folder / mount["name"]))
        return text.replace("/etc/ssl/certs", str(self.folder.parent / IMAGE_ROOTS))

    def sync_volumes(self) -> None:
        for volume in self.spec.get("volumes", []):
            project(self.folder / volume["name"], self._files(volume))

    def _files(self, volume: Json) -> dict[str, bytes]:
        if "projected" in volume:
            tokens = [source["serviceAccountToken"] for source in volume["projected"]["sources"]]
            return {token["path"]: self._token(token["audience"]) for token in tokens}
        source = volume.get("secret") or volume["configMap"]
        kind, name = ("Secret", "secretName") if "secret" in volume else ("ConfigMap", "name")
        stored = ref(kind, source[name], self._namespace)
        if source.get("optional") and not self._kube.exists(stored):
            return {}
        data = self._kube.get(stored).get("data", {})
        items = source.get("items") or [{"key": key, "path": key} for key in data]
        if source.get("optional"):
            items = [item for item in items if item["key"] in data]
        texts = {item["path"]: data[item["key"]] for item in items}
        return {
            path: base64.b64decode(text) if kind == "Secret" else text.encode()
            for path, text in texts.items()
        }

    def _token(self, audience: str) -> bytes:
        return self._kube.token(self._account, self._namespace, [audience]).encode()

    def port(self, name: str) -> int:
        return next(p["containerPort"] for p in self.container["ports"] if p["name"] == name)

    def get(self, path: str, port: str) -> Response:
        return fetch("GET", f"http://{HOST}:{self.port(port)}{path}", timeout=10)

    def passes(self, probe: str) -> bool:
        request = self.container[probe]["httpGet"]
        return self.get(request["path"], request["port"]).ok

    def launch(self) -> None:
        self.start(lambda: self.passes("readinessProbe"), timeout=60)
