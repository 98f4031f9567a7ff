"""The cloud is the judge: what is denied fails there, and what is admitted reaches ACTIVE."""

import pytest

from bed.openstack.cases import GROUPS
from bed.openstack.provider import LaunchError, await_active, launch


@pytest.mark.parametrize("group", GROUPS)
def test_the_verdict_is_what_the_cloud_does(group, openstack_guard, openstack, kube, subtests):
    building = []
    for case in list(GROUPS[group](openstack)):
        with subtests.test(case.title):
            verdict = kube.create(case.machine, dry_run=True)
            if verdict.allowed and case.certain:
                building.append((case, launch(openstack, verdict.object)))
            else:
                assert verdict.denials or verdict.warnings, verdict.message
                with pytest.raises(LaunchError) as failure:
                    await_active(openstack, launch(openstack, case.machine))
                assert case.refusal, f"meant to boot, but: {failure.value}"
                assert case.refusal in str(failure.value)

    assert building, "without a launch that works, the failures prove nothing"
    for case, server in building:
        with subtests.test(f"{case.title}: boots"):
            assert openstack.built(server)["status"] == "ACTIVE"
