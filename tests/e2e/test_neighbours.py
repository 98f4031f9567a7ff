"""Objects that would harm another Machine, in admission and in `check`."""

import json

from bed import names
from bed.kube.openshift import make_live
from bed.manifests import machine, machine_set
from bed.support import wait_for
from bed.verdict import assert_admitted, assert_denied, pairs

COPY = {("provider-id-duplicated", "spec.providerID")}
ADOPTION = {("selector-adopts-control-plane", "spec.selector")}


def copy_of(original, name):
    copy = machine("openstack", name, role="master")
    copy["spec"]["providerID"] = original["spec"]["providerID"]
    return copy


def greedy_set():
    workers = machine_set("openstack")
    del workers["spec"]["selector"]["matchLabels"][names.SET_LABEL]
    return workers


def running_master(kube):
    return make_live(kube, kube.create(machine("openstack", "master-0", role="master")).check())


def denied_by_check(product, *flags, objects=()):
    files = ["-"] if objects else []
    documents = "\n---\n".join(map(json.dumps, objects))
    run = product.run("check", "-o", "json", *flags, *files, stdin=documents)
    return pairs(run.findings("deny"))


def test_a_copy_and_a_set_that_adopts_a_master_are_denied(openstack_guard, kube, product):
    original = running_master(kube)
    copy = copy_of(original, "master-3")
    wait_for("the watch", lambda: not kube.create(copy, dry_run=True).allowed)
    assert_denied(kube.create(copy), COPY)
    assert_denied(kube.create(greedy_set()), ADOPTION)
    assert_admitted(kube.create(machine_set("openstack")))

    found = denied_by_check(product, "--kubeconfig", kube.kubeconfig, objects=[copy, greedy_set()])
    assert found == COPY | ADOPTION


def test_a_copy_that_got_in_is_found_and_can_let_go(openstack_cluster, kube, product):
    copy = kube.create(copy_of(running_master(kube), "master-3")).check()
    no_server = {("instance-gone", "spec.providerID")}  # the master's id is made up
    assert denied_by_check(product, "--kubeconfig", kube.kubeconfig) == COPY | no_server

    product.serve()
    wait_for("the watch", lambda: pairs(kube.delete(copy, dry_run=True).warnings) == COPY)
    assert_admitted(kube.patch(copy, {"spec": {"providerID": None}}))
    assert_admitted(kube.delete(copy))


def test_check_compares_the_given_files_with_each_other(product):
    original = machine("openstack", "master-0", role="master")
    original["spec"]["providerID"] = "openstack:///51f0c3d8-7e29-4a6b-b3c5-9d8e2a7f6c01"
    assert denied_by_check(product, "--offline", objects=[original]) == set()
    objects = [original, copy_of(original, "master-3"), greedy_set()]
    assert denied_by_check(product, "--offline", objects=objects) == COPY | ADOPTION
