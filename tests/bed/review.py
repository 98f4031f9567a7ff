"""AdmissionReviews as the API server sends and reads them, for tests that skip the API server."""

import base64
import json
import uuid

import jsonpatch

from bed.kube.client import plural
from bed.support import Json
from bed.verdict import Result


def admission_review(
    obj: Json | None, old: Json | None = None, *, user: str = "alice", dry_run: bool = False
) -> Json:
    """A CREATE; with `old` an UPDATE; with `old` alone a DELETE."""
    subject = obj or old or {}
    group, _, version = subject["apiVersion"].rpartition("/")
    kind = {"group": group, "version": version, "kind": subject["kind"]}
    resource = {"group": group, "version": version, "resource": plural(subject["kind"])}
    request = {
        "uid": str(uuid.uuid4()),
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "name": subject["metadata"].get("name", ""),
        "namespace": subject["metadata"].get("namespace", ""),
        "operation": "CREATE" if old is None else "UPDATE" if obj else "DELETE",
        "userInfo": {"username": user, "groups": ["system:authenticated"]},
        "object": obj,
        "oldObject": old,
        "dryRun": dry_run,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def read_answer(review: Json, answer: Json) -> Result:
    """Asserts what the API server insists on, and applies the patch."""
    response = answer["response"]
    assert (answer["apiVersion"], answer["kind"]) == (review["apiVersion"], review["kind"])
    assert response["uid"] == review["request"]["uid"]
    status = response.get("status") or {}
    message = status.get("message", "")
    result = Result(
        response["allowed"], status.get("code", 200), message, response.get("warnings") or []
    )
    result.object = review["request"]["object"]
    if not result.allowed:
        result.denial_text = message
    if patch := response.get("patch"):
        assert response["patchType"] == "JSONPatch"
        # Go reads bytes from base64 or from an array of numbers.
        result.patch = json.loads(
            base64.b64decode(patch) if isinstance(patch, str) else bytes(patch)
        )
        result.object = jsonpatch.apply_patch(result.object, result.patch)
    return result
