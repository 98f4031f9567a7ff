"""The real providers launch what we admit, and fail on what we deny, as far as moto shows."""

from functools import partial

import pytest

from bed.aws.cases import GROUPS
from bed.kube.openshift import set_cluster_version
from bed.stock import machine_api
from bed.stock.aws import COMPARED, launch
from bed.stock.programs import MAO, MAPA
from bed.stock.verdicts import Comparison, keep_or_check

pytestmark = pytest.mark.timeout(900)

# 4.5 has no stock webhook.
RUNS = [
    pytest.param(program, group, marks=[pytest.mark.needs(MAO)] if program is MAPA else [])
    for program, groups in COMPARED.items()
    for group in groups
]


@pytest.mark.parametrize(("program", "group"), RUNS)
def test_the_verdict_is_what_the_provider_does(
    program, group, aws_cluster, aws, aws_proxy, product, stock, pki, subtests, pytestconfig
):
    set_cluster_version(aws_cluster, program.release)
    cases = list(GROUPS[group](aws, aws_proxy))
    webhooks = machine_api.start(stock, pki) if program is MAPA else None
    records = Comparison(program, aws_cluster, subtests).launched(
        cases,
        product.serve(),
        partial(launch, stock, program, aws, aws_proxy, cases, webhooks),
    )
    keep_or_check(pytestconfig, program, group, records)
