"""The sets, the inventories and the kubeconfig of several clusters."""

import json
from pathlib import Path

from bed.kube.client import Kube
from bed.launcher import Launcher
from bed.names import INFRA_ID
from bed.product import Run
from bed.support import HOST, Json

LAB, PROD = INFRA_ID, "prod-9q4zt"


def of(cluster: str, obj: Json) -> Json:
    """The same object as that cluster would have it."""
    moved: Json = json.loads(json.dumps(obj).replace(LAB, cluster))
    return moved


def inventory(
    product: Launcher, cluster: str | None, image: str = "rhcos-4.5", **header: str
) -> tuple[str, Path]:
    """The flags for a cloud in which the bed's sets would boot, if they name `image`."""
    room = {"used": 0, "limit": 1_000_000}
    subnet = {"name": "machines-subnet", "id": "s1", "networkId": "n1", "cidr": "10.0.0.0/16"}
    project = {
        "project": "openshift",
        "images": [{"name": image, "id": f"id-of-{image}"}],
        "flavors": [{"name": "m1.large", "id": "3", "vcpus": 4, "ramMiB": 16384, "diskGiB": 120}],
        "networks": [{"name": "machines", "id": "n1"}],
        "subnets": [subnet | {"ipVersion": 4}],
        "securityGroups": [{"name": "workers", "id": "g1"}],
        "admin": False,
        "ports": [],
        "computeQuota": {"instances": room, "cores": room, "ramMiB": room},
    }
    header |= {"infraId": cluster} if cluster else {}
    path = product.folder / f"{cluster}-{image}.json"
    path.write_text(json.dumps({"version": 1, "openstack": [project], **header}))
    return ("--inventory", path)


class Fleet:
    """A kubeconfig with the contexts `lab`, which is current, and `prod`."""

    def __init__(self, product: Launcher, lab: Kube, prod: Kube) -> None:
        self.product, self.lab, self.prod = product, lab, prod
        self.clusters: Json = {}
        self.users: Json = {}
        self.contexts: Json = {}
        for name, kube in (("lab", lab), ("prod", prod)):
            config = json.loads(kube.kubeconfig.read_text())
            self.clusters[name] = config["clusters"][0]["cluster"]
            self.users[name] = config["users"][0]["user"]
            self.contexts[name] = {"cluster": name, "user": name}

    def add_server(self, name: str, port: int) -> None:
        self.clusters[name] = self.clusters["lab"] | {"server": f"https://{HOST}:{port}"}
        self.contexts[name] = {"cluster": name, "user": "lab"}

    def add_user(self, name: str, cluster: str, user: Json) -> None:
        self.users[name] = user
        self.contexts[name] = {"cluster": cluster, "user": name}

    def run(self, *words: object, stdin: str = "") -> Run:
        parts = {"cluster": self.clusters, "user": self.users, "context": self.contexts}
        config: Json = {"apiVersion": "v1", "kind": "Config", "current-context": "lab"}
        for key, entries in parts.items():
            config[f"{key}s"] = [{"name": name, key: entry} for name, entry in entries.items()]
        path = self.product.folder / "fleet.json"
        path.write_text(json.dumps(config))
        return self.product.run(*words, "--kubeconfig", path, stdin=stdin)

    def rows(self, *words: object, stdin: str = "") -> tuple[int, Json]:
        run = self.run(*words, "-o", "json", stdin=stdin)
        assert run.stdout, run.stderr
        rows = {row.get("cluster", {}).get("context"): row for row in run.json()["clusters"]}
        return run.returncode, rows
