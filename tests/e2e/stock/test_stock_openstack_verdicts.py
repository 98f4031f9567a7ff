"""The real provider launches what we admit, and fails on what we deny."""

from functools import partial

import pytest

from bed.case import create_secrets
from bed.kube.openshift import set_cluster_version
from bed.openstack.cases import GROUPS, generated
from bed.stock.openstack import launch
from bed.stock.programs import MAPO
from bed.stock.verdicts import Comparison, keep_or_check

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def compare(program, openstack_cluster, openstack, product, stock, subtests):
    def run(group):
        set_cluster_version(openstack_cluster, program.release)
        cases = list(group(openstack))
        create_secrets(openstack_cluster, cases)
        comparison = Comparison(program, openstack_cluster, subtests)
        return comparison.launched(
            cases, product.serve(), partial(launch, stock, program, openstack)
        )

    return run


@pytest.mark.parametrize("program", [MAPO])
@pytest.mark.parametrize(
    "group", [pytest.param("generated", marks=pytest.mark.timeout(3600)), *GROUPS]
)
def test_the_verdict_is_what_the_provider_does(group, program, compare, pytestconfig):
    if group == "generated" and (seed := pytestconfig.getoption("--seed")) is not None:
        compare(partial(generated.cases, seed=seed))
    else:
        records = compare(GROUPS.get(group, generated.cases))
        keep_or_check(pytestconfig, program, group, records)
