"""Specs made by changing one or two fields of good ones. Nobody says what should become of them."""

import copy
import json
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from bed import manifests
from bed.manifests import DROP
from bed.openstack.cases.case import Case
from bed.openstack.cases.samples import Samples
from bed.openstack.project import Project
from bed.support import Json

SEED, COUNT = 1, 240

Path = tuple[str | int, ...]

# Slips that know nothing of a field but its type.
_SLIPS: dict[type, dict[str, Callable[[Any], Any]]] = {
    str: {
        "emptied": lambda _: "",
        "in capitals": str.upper,
        "cut short": lambda text: text[:-1],
        "with a space after": lambda text: f"{text} ",
        "with a space before": lambda text: f" {text}",
        "with an accent": lambda text: f"{text}é",
        "of 256 characters": lambda _: "x" * 256,
        "a number": lambda _: 7,
    },
    int: {"zero": lambda _: 0, "negative": lambda _: -1, "one": lambda _: 1, "quoted": str},
    bool: {"negated": lambda value: not value, "quoted": json.dumps},
    list: {
        "emptied": lambda _: [],
        "doubled": lambda entries: entries + copy.deepcopy(entries),
        "with an empty entry": lambda entries: [*entries, type(entries[0])()],
        "without its brackets": lambda entries: entries[0],
    },
    dict: {"emptied": lambda _: {}},
}
_ANY_SLIP = {"left out": lambda _: DROP, "null": lambda _: None}


def _paths(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), member
            yield from _paths(member, (*path, key))


def _set(spec: Any, path: Path, value: Any) -> None:
    for key in path[:-1]:
        spec = spec[key]
    if value is DROP:
        del spec[path[-1]]
    else:
        spec[path[-1]] = copy.deepcopy(value)


def _name(path: Path) -> str:
    return ".".join(map(str, path))


def _slip(spec: Json, random: Random) -> str:
    path, value = random.choice([(path, value) for path, value in _paths(spec) if value])
    name, slip = random.choice(list((_SLIPS[type(value)] | _ANY_SLIP).items()))
    _set(spec, path, slip(value))
    return f"{_name(path)} {name}"


def _substitute(spec: Json, values: dict[str, dict[str, list[Any]]], random: Random) -> str:
    """Gives one field, in any part of the spec that can have it, one of its sample values."""
    parts = [((), spec), *_paths(spec)]
    choices = [
        ((*path, field), value)
        for path, part in parts
        if isinstance(part, dict)
        for field, samples in values.get(
            ".".join(k for k in path if isinstance(k, str)), {}
        ).items()
        for value in samples
    ]
    path, value = random.choice(choices)
    _set(spec, path, value)
    return f"{_name(path)} set"


def cases(cloud: Project, seed: int = SEED) -> Iterator[Case]:
    samples = Samples(cloud)
    for number in range(COUNT):
        # One generator for each spec, so that a larger count keeps the earlier specs.
        random = Random(f"{seed}/{number}")
        origin, fields = random.choice(list(samples.good_specs(number).items()))
        machine = manifests.machine("openstack", **fields)
        spec = manifests.provider_spec(machine)
        changes = [
            _slip(spec, random)
            if random.random() < 0.4
            else _substitute(spec, samples.values(number), random)
            for _ in range(random.choice((1, 1, 2)))
        ]
        yield Case(f"{number}: {origin}, {' and '.join(changes)}", machine)
