"""Each OpenStack rule, failing and passing, through the API server and against the real cloud."""

import pytest

from bed.manifests import (
    MACHINE_SPEC,
    SET_SPEC,
    machine,
    machine_set,
    openstack_secret,
)
from bed.openstack.cases import GROUPS
from bed.proxy import faults
from bed.verdict import assert_admitted, assert_denied


@pytest.mark.parametrize("group", GROUPS)
def test_a_denial_names_the_fault(group, openstack_guard, openstack, kube, subtests):
    # Listed first, so that nothing is cached before the project is furnished.
    for case in list(GROUPS[group](openstack)):
        with subtests.test(case.title):
            result = kube.create(case.machine, dry_run=True)
            if case.rule:
                (assert_denied if case.certain else assert_admitted)(
                    result, {(case.rule, case.field)}
                )
                assert [text for text in case.phrases if text not in result.said(case.rule)] == []
            else:
                assert_admitted(result)


def test_a_trunk_is_denied_where_neutron_has_none(openstack_guard, openstack_front, kube):
    def without_trunks(listing):
        listing["extensions"] = [e for e in listing["extensions"] if e["alias"] != "trunk"]

    openstack_front.inject(faults.edit_json(without_trunks), service="neutron", path="/extensions$")
    result = kube.create(machine_set("openstack", trunk=True))
    assert_denied(result, {("openstack-trunk-unsupported", f"{SET_SPEC}.trunk")})
    assert_admitted(kube.create(machine_set("openstack", trunk=False)))


def test_an_administrator_may_boot_a_flavor_without_a_disk(
    openstack_cluster, openstack, openstack_front, product, kube
):
    admin = openstack.neighbour()
    role = admin.admin.get("keystone", "/roles?name=admin")["roles"][0]["id"]
    admin.admin.put("keystone", f"/projects/{admin.project_id}/users/{admin.user_id}/roles/{role}")
    kube.create(openstack_secret(admin.clouds_yaml(openstack_front.auth_url), name="admin")).check()
    # An administrator's look-ups by name see every project, and so every other run.
    worker = machine(
        "openstack",
        cloudsSecret={"name": "admin"},
        flavor=admin.flavor(disk=0)["name"],
        image=admin.upload_image(admin.name)["name"],
        networks=[{"uuid": admin.seeded["networks"]["machines"]}],
    )
    product.serve()
    assert_admitted(kube.create(worker))


def test_an_address_in_a_template_is_denied_for_more_than_one_machine(openstack_guard, kube):
    def floating(replicas):
        return kube.create(machine_set("openstack", replicas=replicas, floatingIP="192.0.2.10"))

    fault = {("openstack-address-in-template", f"{SET_SPEC}.floatingIP")}
    assert_denied(floating(2), fault)
    assert_admitted(floating(1), warnings=fault)


def test_metadata_beyond_the_default_quota_only_warns(openstack_guard, kube):
    worker = machine("openstack", serverMetadata={f"k{number}": "v" for number in range(129)})
    fault = ("openstack-metadata-invalid", f"{MACHINE_SPEC}.serverMetadata")
    assert_admitted(kube.create(worker), warnings={fault})
