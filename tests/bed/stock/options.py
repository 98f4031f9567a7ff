"""A pytest plug-in. From a conftest, an option's value would be taken for a path."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--record", action="store_true", help="stock: rewrite tests/recorded")
    parser.addoption("--seed", type=int, help="stock: generate other specs than the recorded ones")
