"""The real Helm, for one release of the project's chart."""

import json
import subprocess
from pathlib import Path

import yaml

from bed.process import bare_environment, find_tool
from bed.support import REPOSITORY, TESTS, BedError, Json

CHART = REPOSITORY / "charts/machineguard"
# `helm package` of the chart as it was first released, at commit 950e308.
FIRST_CHART = TESTS / "first-chart.tgz"
RELEASE = RELEASE_NAMESPACE = "machineguard"


def only(objects: list[Json], kind: str, component: str = "webhook") -> Json:
    """The one object of a kind or, of several, the one of `component`."""
    of_kind = [obj for obj in objects if obj["kind"] == kind]
    (found,) = (
        obj
        for obj in of_kind
        if len(of_kind) == 1
        or obj["metadata"]["labels"]["app.kubernetes.io/component"] == component
    )
    return found


class Helm:
    """`values` are Helm's dotted paths with JSON values. Without a kubeconfig it only renders."""

    def __init__(self, home: Path, kubeconfig: Path | None = None, tool: str = "helm") -> None:
        self._binary = find_tool(tool)
        self.env = bare_environment(home) | {"KUBECONFIG": str(kubeconfig or home / "none")}

    def command(self, *words: object) -> list[str]:
        return [self._binary, *map(str, words), f"--namespace={RELEASE_NAMESPACE}"]

    def run(self, *words: object, values: Json | None = None) -> str:
        """The output. A failure raises BedError with Helm's message."""
        done = subprocess.run(
            self.command(*words, *(["--values=-"] if values else [])),
            input=json.dumps(_nested(values or {})),
            env=self.env,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        if done.returncode:
            raise BedError(f"helm {words[0]} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def template(self, values: Json | None = None, *flags: str) -> list[Json]:
        return _objects(self.run("template", RELEASE, CHART, *flags, values=values))

    def install(self, values: Json, *flags: str, chart: Path = CHART) -> str:
        return self.run("install", RELEASE, chart, "--create-namespace", *flags, values=values)

    def upgrade(self, values: Json | None = None, *, over_edits: bool = False) -> None:
        """Helm 4 has to be told to overwrite a field that was edited by hand."""
        force = over_edits and not self.run("version", "--short").startswith("v3")
        flags = ["--reuse-values", *(["--force-conflicts"] if force else [])]
        self.run("upgrade", RELEASE, CHART, *flags, values=values)

    def uninstall(self) -> None:
        """Does nothing if there is no release."""
        if RELEASE in self.run("list", "--short").split():
            self.run("uninstall", RELEASE)

    def manifest(self) -> list[Json]:
        return _objects(self.run("get", "manifest", RELEASE))

    def hooks(self) -> list[Json]:
        return _objects(self.run("get", "hooks", RELEASE))


def _objects(text: str) -> list[Json]:
    return [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]


def _nested(values: Json) -> Json:
    root: Json = {}
    for path, value in values.items():
        *parents, name = path.split(".")
        group = root
        for parent in parents:
            group = group.setdefault(parent, {})
        group[name] = value
    return root
