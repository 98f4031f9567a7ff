"""A listing is read to its end, or it proves nothing."""

from dataclasses import replace
from functools import partial
from urllib.parse import urlencode

import pytest

from bed.manifests import SET_SPEC
from bed.openstack.accounts import NO_IMAGE, Account
from bed.proxy import faults
from bed.proxy.recorder import Proxy
from bed.verdict import assert_admitted, assert_denied
from bed.web import Response, encode

# The key of each listing, by the end of its path.
LISTINGS = {
    "/images": "images",
    "/flavors/detail": "flavors",
    "/os-availability-zone": "availabilityZoneInfo",
    "/os-server-groups": "server_groups",
    "/networks": "networks",
    "/subnets": "subnets",
    "/security-groups": "security_groups",
    "/extensions": "extensions",
    "/types": "volume_types",
}


@pytest.fixture
def new_account(openstack_cluster, openstack_front, product):
    product.serve()
    return partial(Account.create, openstack_cluster, openstack_front.clouds_yaml())


def with_query(request, query):
    return replace(request, query_string=urlencode(query, doseq=True))


def one_per_page(request, forward):
    """Makes the real service page."""
    return forward(with_query(request, request.query | {"limit": 1}))


def behind_an_empty_page(key, root=""):
    """Puts the whole listing on a second page, even where the real service cannot page."""

    def fault(request, forward):
        query = request.query
        if query.pop("marker", None):
            return forward(with_query(request, query))
        link = f"{root}{request.path}?{urlencode(query | {'marker': 'm'}, doseq=True)}"
        return Response(200, encode({key: [], f"{key}_links": [{"rel": "next", "href": link}]}))

    return fault


def is_later_page(request):
    return "marker" in request.query


def test_the_services_own_links_are_followed(new_account, openstack, openstack_front):
    twins = [openstack.upload_image("twin")["id"] for _ in range(2)]
    networks = [openstack.network("twin")["id"] for _ in range(2)]
    subnets = [openstack.subnet("twin", network)["id"] for network in networks]
    openstack_front.inject(one_per_page, path="/(images|detail|networks|subnets|.*groups|types)$")
    account = new_account()

    result = account.review(
        image="twin",
        networks=[{"filter": {"name": "twin"}}, {"subnets": [{"filter": {"name": "twin"}}]}],
    )
    denials = {
        ("openstack-image-duplicated", f"{SET_SPEC}.image"),
        ("openstack-filter-ambiguous", f"{SET_SPEC}.networks[0].filter"),
        ("openstack-filter-ambiguous", f"{SET_SPEC}.networks[1].subnets[0]"),
    }
    assert_denied(result, denials)
    assert [made for made in twins + networks + subnets if made not in result.message] == []

    # Whichever comes first in each listing, the other is on a later page.
    for flavor, kind in (("m1.large", "fast"), ("m1.xlarge", "__DEFAULT__")):
        volume = {"sourceUUID": "rhcos-4.5", "diskSize": 25, "volumeType": kind}
        assert_admitted(account.review(flavor=flavor, rootVolume=volume))
    paged = {request.service for request in openstack_front.calls(is_later_page)}
    assert paged == {"glance", "nova", "neutron", "cinder"}


def test_every_listing_is_read_past_its_first_page(new_account, openstack, openstack_front):
    rules = {
        path: openstack_front.inject(behind_an_empty_page(key), path=f"{path}$")
        for path, key in LISTINGS.items()
    }
    result = new_account().review(
        availabilityZone="nova",
        serverGroupID=openstack.server_group("workers")["id"],
        networks=[{"filter": {"name": "machines"}}],
        rootVolume={"sourceUUID": "rhcos-4.5", "diskSize": 25, "volumeType": "fast"},
        trunk=True,
    )
    assert_admitted(result)
    assert [path for path, rule in rules.items() if rule.hits < 2] == []


def test_nova_gives_every_key_pair_in_one_reply(new_account, openstack, openstack_front):
    names = ("first", "second", "third")
    for name in names:
        openstack.key_pair(name)
    openstack_front.inject(one_per_page, path="/os-keypairs$")
    account = new_account()
    for name in names:
        assert_admitted(account.review(keyName=name))
    assert len(openstack_front.calls(path="/os-keypairs$")) == 1


def test_server_groups_are_read_past_novas_silent_limit(new_account, openstack_front):
    groups = [{"id": f"group-{number}", "name": "workers"} for number in range(250)]

    def by_offset(request, _):
        offset = int(request.query.get("offset", ["0"])[0])
        return Response(200, encode({"server_groups": groups[offset : offset + 100]}))

    openstack_front.inject(by_offset, path="/os-server-groups$")
    assert_admitted(new_account().review(serverGroupID="group-249"))


def test_a_listing_that_does_not_end_well_proves_nothing(new_account, openstack_front, subtests):
    loop = {"flavors": [], "flavors_links": [{"rel": "next", "href": "/?marker=m"}]}
    for fault, reason in (
        (faults.status(500), "Nova is failing"),
        (faults.status(400), "Nova refused the request (HTTP 400)"),
        (faults.status(200, {}), 'Nova\'s reply lacks "flavors"'),
        (faults.status(200, loop), "Nova's reply links back to an earlier page"),
    ):
        with subtests.test(reason):
            openstack_front.heal()
            openstack_front.inject(fault, is_later_page)
            openstack_front.inject(behind_an_empty_page("flavors"), path="/flavors/detail$")
            new_account().assert_unknown(reason)


def test_a_link_to_another_host_does_not_get_the_token(new_account, openstack_front):
    with Proxy(openstack_front.upstreams) as elsewhere:
        fault = behind_an_empty_page("flavors", elsewhere.urls["nova"])
        openstack_front.inject(fault, path="/flavors/detail$")
        assert_admitted(new_account().review())
        assert elsewhere.requests == []


def test_a_neutron_that_ignores_filters_makes_nothing_ambiguous(
    new_account, openstack, openstack_front
):
    openstack.subnet("storage", openstack.network("storage")["id"])
    openstack_front.inject(lambda request, forward: forward(with_query(request, {})), path="/v2.0/")
    networks = [{"filter": {"name": "machines"}, "subnets": [{"filter": {"cidr": "10.0.0.0/16"}}]}]
    assert_admitted(new_account().review(networks=networks))


def test_the_boot_image_is_looked_up_as_the_provider_does(new_account, openstack, openstack_front):
    openstack.upload_image("rhcos:4.6")
    openstack.upload_image("a+b & c")
    account = new_account()
    for name in ("RHCOS-4.5", "a+b & c"):
        assert_admitted(account.review(image=name))
        assert openstack_front.calls(service="glance")[-1].query == {"name": [name]}
    result = account.review(image="rhcos:4.6")
    assert_denied(result, {NO_IMAGE})
    assert "has a colon" in result.said(NO_IMAGE[0])
