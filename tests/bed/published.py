"""A release, made by the workflow's own steps and served on loopback as GitHub would serve it."""

import functools
import re
import shutil
import subprocess
import tomllib
from collections.abc import Mapping
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

import yaml

from bed.process import find_tool
from bed.product import Changes, binary, environment
from bed.proxy.listener import Listener
from bed.support import REPOSITORY, BedError

VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]["package"]["version"]
TAG = f"v{VERSION}"
PROGRAMS = ("machineguard", "machineguard-reconciler")
JOBS = yaml.safe_load((REPOSITORY / ".github/workflows/release.yml").read_text())["jobs"]
# With capitals, which a registry refuses and a URL keeps.
NAME = "Some-Owner/MachineGuard"
REGISTRY = "registry.invalid"
IMAGE = f"{REGISTRY}/some-owner/machineguard@sha256:{'0123abcd' * 8}"


def targets(job: str = "build") -> list[str]:
    return [entry["target"] for entry in JOBS[job]["strategy"]["matrix"]["include"]]


def shell(
    script: str, cwd: Path, changes: Changes | None = None
) -> subprocess.CompletedProcess[str]:
    """As a workflow runs a step. Standard error is in `stdout`."""
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=cwd,
        env=environment(cwd.parent / "home", changes),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        check=False,
    )


def must(script: str, cwd: Path, changes: Changes | None = None) -> str:
    done = shell(script, cwd, changes)
    if done.returncode:
        raise BedError(f"`{script}` exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def workflow_step(name: str) -> str:
    (script,) = (
        it["run"] for job in JOBS.values() for it in job["steps"] if it.get("name") == name
    )
    return str(script)


def write_programs(folder: Path) -> None:
    """Scripts that run the binaries under test, which are too large to pack quickly."""
    folder.mkdir(parents=True)
    for program in PROGRAMS:
        # Not executable, as they come out of a workflow's artifact.
        (folder / program).write_text(
            f'#!/bin/sh\n# {folder.name}\nexec "{binary(program)}" "$@"\n'
        )


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


class Published:
    """`dist` holds the release's files, and `url` is the repository, which git can clone."""

    def __init__(self, folder: Path) -> None:
        find_tool("helm")
        self.site = folder / "site"
        self.server = Listener(functools.partial(_Files, directory=self.site))
        self.url = f"{self.server.url}/{NAME}"
        self.context = {
            "GITHUB_SERVER_URL": self.server.url,
            "GITHUB_REPOSITORY": NAME,
            "REGISTRY": REGISTRY,
        }
        self.work = folder / "work"
        self.dist = self.work / "dist"

    def make(self) -> None:
        for target in targets():
            write_programs(self.work / "binaries" / target)
        (self.work / "scripts").symlink_to(REPOSITORY / "scripts")
        for script in (
            workflow_step("Pack the archives"),
            workflow_step("Write the krew manifest"),
            f"scripts/release-steps/package-chart dist {IMAGE}",
            workflow_step("Write the checksums"),
        ):
            must(script, self.work, self.context)
        self.serve_as(NAME)
        self._serve_repository()

    def serve_as(self, name: str) -> Path:
        """A copy of the files, as the release of the repository `name`."""
        return Path(shutil.copytree(self.dist, self.site / name / "releases/download" / TAG))

    def _serve_repository(self) -> None:
        """Only what the hook needs, over git's dumb protocol."""
        source = self.work / "source"
        shutil.copytree(REPOSITORY / "scripts", source / "scripts")
        for name in ("Cargo.toml", ".pre-commit-hooks.yaml"):
            shutil.copy(REPOSITORY / name, source)
        bare = f"{self.site / NAME}.git"
        must(
            "git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid"
            f" commit -qm release && git tag {TAG} && git clone -q --bare . '{bare}'"
            f" && git -C '{bare}' update-server-info",
            source,
        )

    def run_action(
        self, inputs: Mapping[str, Any], cwd: Path, name: str = NAME
    ) -> subprocess.CompletedProcess[str]:
        """Runs action.yml's step as a runner would, in another repository's workflow."""
        action = yaml.safe_load((REPOSITORY / "action.yml").read_text())
        if unknown := inputs.keys() - action["inputs"].keys():
            raise BedError(f"the action has no inputs {unknown}")
        values = {"github.action_repository": name}
        for key, declared in action["inputs"].items():
            value = inputs.get(key, declared.get("default", ""))
            values[f"inputs.{key}"] = str(value).lower() if isinstance(value, bool) else value

        def expand(text: str) -> str:
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: values[found[1]], text)

        (step,) = action["runs"]["steps"]
        runner = {
            "GITHUB_ACTION_PATH": REPOSITORY,
            "GITHUB_PATH": cwd.parent / "path",
            "GITHUB_REPOSITORY": "a-user/machines",
            "GITHUB_SERVER_URL": self.server.url,
            "RUNNER_TEMP": cwd.parent,
        }
        env = {key: expand(text) for key, text in step["env"].items()}
        return shell(expand(step["run"]), cwd, runner | env)
