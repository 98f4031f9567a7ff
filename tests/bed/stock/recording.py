"""What each stock provider did with our specs, in tests/recorded. One line is one spec."""

import fcntl
import json
import re
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bed import manifests
from bed.case import Case
from bed.stock.launches import Outcome
from bed.stock.programs import Program
from bed.support import TESTS, Json

# What differs from run to run, and what is only long.
_MASKS = (
    (r"(?i)(?!0{8})[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}\b", "<id>"),
    (r"(?<=[A-Za-z])-[0-9a-fA-F]{8}([0-9a-fA-F]{9})?\b", "-<id>"),
    (r"127\.0\.0\.1:\d+", "<host>"),
    (r"(.)\1{19,}", lambda run: f"<{len(run[0])} {run[1]}>"),
    (r"(\w{4})\1{19,}", lambda run: f"<{len(run[0]) // 4} {run[1]}>"),  # the same, in base64
    (r'(, "n\d+"(: "v")?){20,}', lambda run: f', "<{run[0].count(",")} more>"{run[2] or ""}'),
)


class Record(NamedTuple):
    changes: Json  # to the spec that `manifests` makes; None removes a field
    outcome: Outcome


def mask(text: str) -> str:
    for pattern, replacement in _MASKS:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    return text


def changes(case: Case) -> Json:
    spec = manifests.provider_spec(case.machine)
    plain = manifests.provider_spec(manifests.machine(case.cloud))
    changed = {key: spec.get(key) for key in plain | spec if spec.get(key) != plain.get(key)}
    for secret in case.secrets:
        texts = {key: b64decode(value).decode() for key, value in secret["data"].items()}
        changed[f"Secret {secret['metadata']['name']}"] = texts
    return json.loads(mask(json.dumps(changed, ensure_ascii=False)))


def _path(program: Program) -> Path:
    return TESTS / f"recorded/{program.file}.jsonl"


def load(program: Program, group: str) -> dict[str, Record]:
    """By title."""
    with _path(program).open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        rows = list(map(json.loads, file))
    return {
        row["title"]: Record(row["changes"], Outcome(row["launched"], row.get("error", "")))
        for row in rows
        if row["group"] == group
    }


def store(program: Program, group: str, records: Mapping[str, Record]) -> None:
    """Replaces one group. Other processes may be storing others."""
    new = [
        {"group": group, "title": title, "changes": changed, "launched": outcome.launched}
        | ({"error": outcome.error} if outcome.error else {})
        for title, (changed, outcome) in records.items()
    ]
    with _path(program).open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        rows = [row for row in map(json.loads, file) if row["group"] != group] + new
        file.truncate(0)
        for row in sorted(rows, key=lambda row: row["group"]):
            print(json.dumps(row, ensure_ascii=False), file=file)
