"""The bed's watch for a cluster at rest must not miss a write."""

from unittest.mock import patch

from bed.kube import quiet
from bed.kube.client import ref
from bed.kube.nodes import StockConfigMapLock, StockLease
from bed.names import NAMESPACE


def during(kube, step):
    with patch.object(quiet, "sleep", lambda _: step()):
        return quiet.disturbances(kube)


def test_every_write_but_a_renewal_is_a_disturbance(kube):
    locks = StockLease(kube, "aws"), StockConfigMapLock(kube)
    for lock in locks:
        lock.renew(10)
    note = kube.create(ref("ConfigMap", "note", data={"a": "1"})).check()
    alice, lease = kube.as_user("alice"), ref("Lease", "cluster-api-provider-aws-leader")
    quiet.await_rest(kube, 1)

    assert during(kube, lambda: [lock.renew(20) for lock in locks]) == []
    assert during(kube, lambda: alice.delete(note, dry_run=True).check()) == []

    asked = "alice: patch configmaps note (200)"
    assert during(kube, lambda: alice.patch(note, {"data": {"a": "1"}})) == [asked]
    assert during(kube, lambda: alice.patch(note, {"data": {"a": "2"}})) == [
        asked,
        f"changed: ConfigMap {NAMESPACE}/note",
    ]
    assert during(kube, lambda: alice.patch(lease, {"spec": {"holderIdentity": "alice"}})) == [
        f"changed: Lease {NAMESPACE}/cluster-api-provider-aws-leader"
    ]
