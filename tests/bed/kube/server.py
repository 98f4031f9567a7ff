"""etcd and kube-apiserver, with RBAC. No controller or kubelet runs."""

import json
import secrets
import shutil
import subprocess
from pathlib import Path

from bed import ports
from bed.pki import Pki
from bed.process import Process, bare_environment, find_tool
from bed.support import HOST, unique, wait_for
from bed.web import Response, fetch

TESTERS = "testers"  # a group that is bound to cluster-admin

WRITES = ["create", "update", "patch", "delete", "deletecollection"]
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "verbs": WRITES}],
}


class ControlPlane:
    """`etcd` and `apiserver` are Processes; both keep their port and data over a restart."""

    def __init__(self, folder: Path, pki: Pki, binary: str | None = None) -> None:
        binary = binary or find_tool("kube-apiserver")
        env = bare_environment(folder) | {"GOGC": "200"}  # less CPU for more memory
        self.folder, self.ca = folder, pki.ca
        self.admin_token = secrets.token_hex(16)
        # An administrator through RBAC, as people are. `system:masters` is never refused, not
        # even by an API server that is still starting, so only the bed itself uses that.
        self._tester_token = secrets.token_hex(16)

        client_port = ports.reserve(3)
        self._etcd_url = f"http://{HOST}:{client_port}"
        peer_url = f"http://{HOST}:{client_port + 1}"
        self.url = f"https://{HOST}:{client_port + 2}"

        etcd = [
            find_tool("etcd"),
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        ]
        self.etcd = Process(etcd, folder / "etcd.log", env)

        tokens, signing_key = folder / "tokens.csv", folder / "service-accounts.key"
        tokens.write_text(
            f"{self.admin_token},admin,admin,system:masters\n"
            f"{self._tester_token},admin,admin,{TESTERS}\n"
        )
        subprocess.run(
            [
                find_tool("openssl"),
                "ecparam",
                "-genkey",
                "-noout",
                "-name",
                "prime256v1",
                "-out",
                signing_key,
            ],
            check=True,
        )
        audit_policy, self.audit_log = folder / "audit-policy.json", folder / "audit.log"
        audit_policy.write_text(json.dumps(AUDIT_POLICY))
        apiserver = [
            binary,
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={HOST}",
            f"--secure-port={client_port + 2}",
            # A loopback address may be advertised only if no Endpoints object is kept for it.
            f"--advertise-address={HOST}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.77.0.0/24",
            f"--cert-dir={folder}",
            f"--tls-cert-file={pki.cert}",
            f"--tls-private-key-file={pki.key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            f"--audit-policy-file={audit_policy}",
            f"--audit-log-path={self.audit_log}",
            # It waits for each namespace's default account, which a controller would make.
            "--disable-admission-plugins=ServiceAccount",
        ]
        self.apiserver = Process(apiserver, folder / "kube-apiserver.log", env)

    def start(self) -> None:
        """Start whichever of the two is not running, and wait until both are ready."""
        if not self.etcd.running:
            self.etcd.start(lambda: fetch("GET", f"{self._etcd_url}/health").ok)
        if not self.apiserver.running:
            self.apiserver.start(self._ready)
        wait_for("kube-apiserver to reach etcd", self._ready, 120)

    def _get(self, path: str) -> Response:
        headers = {"Authorization": f"Bearer {self.admin_token}"}
        return fetch("GET", self.url + path, headers=headers, ca=self.ca)

    def _ready(self) -> bool:
        return self._get("/readyz").ok

    def metrics(self) -> str:
        return self._get("/metrics").text

    def stop(self) -> None:
        # A graceful stop waits up to a minute for open watches.
        self.apiserver.kill()
        self.etcd.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def remove(self) -> None:
        """Stop, and delete etcd's data, which is large. The logs stay."""
        self.stop()
        shutil.rmtree(self.folder / "etcd", ignore_errors=True)

    def kubeconfig(self, token: str | None = None, url: str | None = None) -> Path:
        """A new kubeconfig, by default a cluster-admin's. `url` may be a proxy's."""
        cluster = {"server": url or self.url, "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "bed",
            "contexts": [{"name": "bed", "context": {"cluster": "bed", "user": "bed"}}],
            "clusters": [{"name": "bed", "cluster": cluster}],
            "users": [{"name": "bed", "user": {"token": token or self._tester_token}}],
        }
        path = self.folder / unique("kubeconfig")
        path.write_text(json.dumps(config))
        return path
