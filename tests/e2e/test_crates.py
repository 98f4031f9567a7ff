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


def ours(crate):
    names = (name for name in DEPENDENCIES[crate] if name.startswith("machineguard-"))
    return {name.removeprefix("machineguard-") for name in names}


def beneath(crate):
    return ours(crate).union(*map(beneath, ours(crate)))


def test_the_diagram_shows_every_dependency_that_no_other_implies():
    manual = (REPOSITORY / "docs/explanation/architecture.md").read_text()
    section = manual.partition("## Crates")[2].partition("\n## ")[0]
    drawn = {crate: set() for crate in DEPENDENCIES}
    for crate, needs in re.findall(r"^ +(\w+) --> (.+)$", section, re.M):
        drawn[crate] |= set(needs.split(" & "))
    assert drawn == {crate: ours(crate).difference(*map(beneath, ours(crate))) for crate in drawn}
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.M)) == DEPENDENCIES.keys()


def test_the_clients_do_without_the_engine_and_the_reconciler_without_the_webhook():
    assert beneath("aws") == beneath("openstack") == {"cloud", "model"}
    assert "webhook" not in beneath("reconciler")


def test_only_a_binary_with_the_feature_builds_the_aws_sdk():
    assert users_of("aws-(?!lc-).*") == {"aws"}
    assert users_of("machineguard-aws") == BINARIES
    assert all(DEPENDENCIES[binary]["machineguard-aws"]["optional"] for binary in BINARIES)


def test_only_its_client_names_openstack_s_library():
    assert users_of("openstack") == users_of("osauth") == {"openstack"}
    assert users_of("machineguard-openstack") == BINARIES | {"fuzz"}


def test_the_pure_crates_have_no_runtime_or_client():
    assert users_of("tokio|hyper|reqwest|kube") & {"model", "rules"} == set()


def test_no_cloud_rule_names_the_machine_api_or_a_release():
    folders = [REPOSITORY / "src/rules/src" / cloud for cloud in ("aws", "openstack")]
    rules = [path for folder in folders for path in folder.iterdir()]
    assert rules
    forbidden = re.compile(r"machine_api|Behaviour|ObjectContext|Check::(Object|Launch|\w+Spec)")
    assert [path.name for path in rules if forbidden.search(path.read_text())] == []
