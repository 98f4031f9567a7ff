"""kubectl, for tests of what a user really types and reads."""

import json
import subprocess

from bed.kube.client import TESTERS, Kube, plural
from bed.names import NAMESPACE
from bed.process import bare_environment, find_tool
from bed.support import Json
from bed.verdict import Result, with_whole_denial


def _target(obj: Json) -> list[str]:
    metadata = obj["metadata"]
    namespace = metadata.get("namespace", NAMESPACE)
    return [plural(obj["kind"]), metadata["name"], f"--namespace={namespace}"]


class Kubectl:
    """Extra words go to kubectl as they are, for instance `--server-side`."""

    def __init__(self, kube: Kube, *flags: str) -> None:
        self._kube, self._flags = kube, flags
        self._binary = find_tool("kubectl")
        self._env = bare_environment(kube.server.folder / "kubectl")

    def as_user(self, user: str, group: str | None = TESTERS) -> "Kubectl":
        return Kubectl(self._kube, f"--as={user}", *([f"--as-group={group}"] if group else []))

    def run(self, *words: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        common = [f"--kubeconfig={self._kube.kubeconfig}", f"--namespace={NAMESPACE}"]
        return subprocess.run(
            [self._binary, *common, *self._flags, *words],
            input=stdin,
            env=self._env,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def _verdict(self, *words: str, dry_run: bool, stdin: str = "") -> Result:
        flags = ["--dry-run=server"] if dry_run else []
        return with_whole_denial(lambda: self._result(self.run(*words, *flags, stdin=stdin)))

    @staticmethod
    def _result(done: subprocess.CompletedProcess[str]) -> Result:
        lines = done.stderr.splitlines()
        warnings = [
            line.removeprefix("Warning: ") for line in lines if line.startswith("Warning: ")
        ]
        if done.returncode:
            message = "\n".join(line for line in lines if not line.startswith("Warning: "))
            return Result.refused(done.returncode, message, warnings)
        printed = json.loads(done.stdout) if done.stdout.startswith("{") else {}
        return Result(True, 0, raw_warnings=warnings, object=printed)

    def _send(self, verb: str, manifest: Json | str, *words: str, dry_run: bool) -> Result:
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        result = self._verdict(verb, "-f", "-", "-ojson", *words, dry_run=dry_run, stdin=text)
        if result.object and not dry_run:
            self._kube.created += result.object.get("items", [result.object])
        return result

    def apply(self, manifest: Json | str, *words: str, dry_run: bool = False) -> Result:
        """`manifest` is an object, or YAML text."""
        return self._send("apply", manifest, *words, dry_run=dry_run)

    def create(self, manifest: Json | str, *words: str, dry_run: bool = False) -> Result:
        return self._send("create", manifest, *words, dry_run=dry_run)

    def patch(
        self, obj: Json, patch: Json | list[Json], *words: str, dry_run: bool = False
    ) -> Result:
        kind = "json" if isinstance(patch, list) else "merge"
        flags = [f"--type={kind}", f"--patch={json.dumps(patch)}", "-ojson", *words]
        return self._verdict("patch", *_target(obj), *flags, dry_run=dry_run)

    def scale(self, obj: Json, replicas: int, *words: str, dry_run: bool = False) -> Result:
        return self._verdict(
            "scale", *_target(obj), f"--replicas={replicas}", *words, dry_run=dry_run
        )

    def delete(self, obj: Json, *words: str, dry_run: bool = False) -> Result:
        # No controller runs that would remove a finalizer.
        return self._verdict("delete", *_target(obj), "--wait=false", *words, dry_run=dry_run)
