"""The rules agree with what the real provider was recorded to do, as often as the docs say."""

import pytest

from bed.case import create_secrets
from bed.kube.openshift import set_cluster_version
from bed.openstack.cases import GROUPS, generated
from bed.stock.agreement import documented
from bed.stock.programs import MAPO
from bed.stock.verdicts import Comparison


@pytest.mark.timeout(900)
def test_the_verdicts_are_the_recorded_outcomes(openstack_cluster, openstack, product, subtests):
    set_cluster_version(openstack_cluster, MAPO.release)
    comparison = Comparison(MAPO, openstack_cluster, subtests)
    for name, group in (GROUPS | {"generated": generated.cases}).items():
        openstack.reset()
        cases = list(group(openstack))
        create_secrets(openstack_cluster, cases)
        product.serve()  # with nothing cached
        comparison.recorded(name, cases)
    assert comparison.counts == documented(MAPO)
