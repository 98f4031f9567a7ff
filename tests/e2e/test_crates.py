"""Which crate may depend on which."""

import re
import tomllib

from bed.support import REPOSITORY

BINARIES = {"cli", "reconciler"}
DEPENDENCIES = {
    path.parent.name: tomllib.loads(path.read_text())["dependencies"]
    for path in REPOSITORY.glob("src/*/Cargo.toml")
}


def users_of(pattern):
    return {
        crate
        for crate, needs in DEPENDENCIES.items()
        if any(re.fullmatch(pattern, name) for name in needs)
    }


def test_a_crate_depends_only_on_those_above_it_in_the_manual():
    manual = (REPOSITORY / "docs/architecture.md").read_text()
    table = manual.partition("## Crates")[2].partition("\n## ")[0]
    above = set()
    for cell in re.findall(r"^\| (`.+?) \|", table, re.M):
        row = set(re.findall(r"`(\w+)`", cell))
        for crate in row:
            ours = {name for name in DEPENDENCIES[crate] if name.startswith("machineguard-")}
            assert {name.removeprefix("machineguard-") for name in ours} <= above, crate
        above |= row
    assert above == DEPENDENCIES.keys()


def test_only_a_binary_with_the_feature_builds_the_aws_sdk():
    assert users_of("aws-.*") == {"aws"}
    assert users_of("machineguard-aws") == BINARIES
    assert all(DEPENDENCIES[binary]["machineguard-aws"]["optional"] for binary in BINARIES)


def test_only_its_client_names_openstack_s_library():
    assert users_of("osauth") == {"openstack"}
    assert users_of("machineguard-openstack") == BINARIES | {"fuzz"}


def test_the_pure_crates_have_no_runtime_or_client():
    pure = {"model", "documents", "rules", "inventory"}
    assert users_of("tokio|hyper|reqwest|kube") & pure == set()
