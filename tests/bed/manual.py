"""Reads the manual: its links, and the commands whose output it shows."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bed.product import Changes, binary, environment
from bed.support import REPOSITORY

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
CHECKED_BY = re.compile(r"<!-- checked by (\w+) -->\s*\Z")


@dataclass(frozen=True)
class Example:
    """A `$` line of a `console` block, and the lines under it."""

    command: str
    output: str
    checked_by: str | None  # the test that runs it, if it needs more than the binary

    def assert_matches(self, printed: str) -> None:
        """`…` stands for any text on a line, and alone on a line for any number of lines."""
        pattern = "".join(
            r"(?:.*\n)*?"
            if line.strip() == "…"
            else ".*".join(map(re.escape, line.rstrip().split("…"))) + r"\n"
            for line in self.output.strip("\n").splitlines()
        )
        printed = "".join(line.rstrip() + "\n" for line in printed.strip("\n").splitlines())
        assert re.fullmatch(pattern, printed), (
            f"the manual shows:\n{self.output}\nbut `{self.command}` printed:\n{printed}"
        )


@dataclass(frozen=True)
class Page:
    name: str  # its path in the repository

    @property
    def path(self) -> Path:
        return REPOSITORY / self.name

    @property
    def text(self) -> str:
        return self.path.read_text()

    @property
    def prose(self) -> str:
        return FENCE.sub("", self.text)

    def links(self) -> list[str]:
        return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "code", self.prose))

    def anchors(self) -> set[str]:
        """As GitHub derives them from the headings."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings}

    def blocks(self, language: str) -> list[str]:
        return [body for _, body in self._blocks(language)]

    def examples(self) -> Iterator[Example]:
        for before, body in self._blocks("console"):
            marker = CHECKED_BY.search(before)
            for entry in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, _, output = entry.partition("\n")
                yield Example(" ".join(command.split()), output, marker and marker[1])

    def assert_shows(self, command: str, printed: str) -> None:
        """`command` is the start of exactly one of the page's commands."""
        (example,) = (it for it in self.examples() if it.command.startswith(command))
        example.assert_matches(printed)

    def _blocks(self, language: str) -> Iterator[tuple[str, str]]:
        text = self.text
        for fence in FENCE.finditer(text):
            if fence[2] == language:
                yield text[: fence.start()], re.sub(rf"(?m)^{fence[1]}", "", fence[3])


class Shell:
    """A reader's terminal, in a folder that has only the examples."""

    def __init__(self, folder: Path, env: Changes | None = None) -> None:
        shutil.copytree(REPOSITORY / "examples", folder / "examples")
        path = f"{binary('machineguard').parent}:{os.environ['PATH']}"
        self.folder, self._env = folder, environment(folder, {"PATH": path, **(env or {})})

    def run(self, script: str) -> str:
        """What it prints, on both streams."""
        return subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        ).stdout


def pages() -> list[Page]:
    patterns = ("*.md", "docs/**/*.md", "charts/*/*.md", "certs-dev/*.md")
    found = (path for pattern in patterns for path in sorted(REPOSITORY.glob(pattern)))
    return [Page(str(path.relative_to(REPOSITORY))) for path in found]
