"""The rules agree with what the real providers were recorded to do, as often as the docs say."""

import pytest

from bed.aws.cases import GROUPS
from bed.kube.openshift import set_cluster_version
from bed.stock.agreement import documented
from bed.stock.aws import COMPARED
from bed.stock.verdicts import Comparison


@pytest.mark.parametrize("program", COMPARED, ids=lambda program: program.file)
def test_the_verdicts_are_the_recorded_outcomes(
    program, aws_cluster, aws, aws_proxy, product, subtests
):
    set_cluster_version(aws_cluster, program.release)
    tables = {name: list(GROUPS[name](aws, aws_proxy)) for name in COMPARED[program]}
    product.serve()
    comparison = Comparison(program, aws_cluster, subtests)
    for name, cases in tables.items():
        comparison.recorded(name, cases)
    assert comparison.counts == documented(program)
