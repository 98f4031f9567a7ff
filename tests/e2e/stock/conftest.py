"""Tests beside the stock controllers. Only `tests/run stock DIR` collects them."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from bed.kube.client import Kube
from bed.stock.launcher import Stock
from bed.stock.programs import Program
from bed.support import UnavailableError


def _time_limit(item: pytest.Item) -> float:
    mark = item.get_closest_marker("timeout")
    return mark.args[0] if mark else 0


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Skips before any server starts. A parameter that is a Program counts as needed."""
    items.sort(key=_time_limit, reverse=True)  # so that no worker is left with a long one
    for item in items:
        marked = [program for mark in item.iter_markers("needs") for program in mark.args]
        given = item.callspec.params.values() if hasattr(item, "callspec") else ()
        try:
            for program in (*marked, *given):
                if isinstance(program, Program):
                    program.binary()
        except UnavailableError as error:
            item.add_marker(pytest.mark.skip(str(error)))


def pytest_make_parametrize_id(val: object) -> str | None:
    return val.file if isinstance(val, Program) else None


@pytest.fixture
def stock(request: pytest.FixtureRequest, tmp_path: Path, kube: Kube) -> Iterator[Stock]:
    """Its programs are ended before the clouds that the test uses are reset."""
    used = {
        name: request.getfixturevalue(name)
        for name in ("aws_proxy", "ec2", "openstack_front")
        if name in request.fixturenames
    }
    launcher = Stock(tmp_path, kube, used.get("aws_proxy"))
    yield launcher
    launcher.close()
