"""Boot images, in each state and visibility that Glance has."""

from collections.abc import Iterator

from bed.openstack.cases.case import Case, case
from bed.openstack.project import Project
from bed.support import unique


def _unfound(title: str, name: str, *phrases: str, refusal: str = "Unable to find") -> Case:
    return case(title, image=name).denied("image-not-found", "image", name, *phrases).fails(refusal)


def cases(cloud: Project) -> Iterator[Case]:
    yield from _names(cloud)
    yield from _states(cloud)
    yield from _of_another_project(cloud)


def _names(cloud: Project) -> Iterator[Case]:
    yield case("another letter case, which Glance ignores", image="RHCOS-4.5")
    cloud.upload_image("rhcos 4.6+é,b&c")
    yield case("a name that needs escaping", image="rhcos 4.6+é,b&c")

    yield case("no image", image="").denied("image-missing", "image").fails("images matching")
    yield _unfound("a misspelt name", "rhcos-4.55", cloud.name, 'did you mean "rhcos-4.5"?')
    yield _unfound("a prefix", "rhcos")
    yield _unfound("an id", cloud.image_id("rhcos-4.5"), "is an image id", '"rhcos-4.5"')
    colon = cloud.upload_image("rhcos:4.7")
    yield _unfound("a colon", colon["name"], colon["id"], "colon", refusal="unknown operator")

    twins = [cloud.upload_image("nightly")["id"] for _ in range(2)]
    yield (
        case("two of one name", image="nightly")
        .denied("image-duplicated", "image", "2 images", cloud.name, *twins)
        .fails("2 images")
    )


def _states(cloud: Project) -> Iterator[Case]:
    cloud.upload_image("rhcos-lab", os_hidden=True)
    yield case("a hidden namesake", image="rhcos-lab")
    hidden = cloud.upload_image("retired", os_hidden=True)
    yield _unfound("hidden", "retired", hidden["id"], "is hidden", cloud.name)

    queued, deactivated = cloud.upload_image("half", queued=True), cloud.upload_image("recalled")
    cloud.deactivate_image(deactivated)
    for state, image in (("queued", queued), ("deactivated", deactivated)):
        yield (
            case(state, image=image["name"])
            .denied("image-not-active", "image", image["id"], f"is {state}", cloud.name)
            .fails("is not active")
        )


def _of_another_project(cloud: Project) -> Iterator[Case]:
    other = cloud.neighbour()
    other.upload_image("theirs", visibility="private")
    yield _unfound("private", "theirs", "does not exist")
    # Every project can see it, so its name is this run's own.
    community = other.upload_image(unique("community"), visibility="community")
    yield _unfound("community", community["name"], community["id"], "community image")

    offered, accepted = other.upload_image("offered"), other.upload_image("accepted")
    for image in (offered, accepted):
        other.post("glance", f"/v2/images/{image['id']}/members", {"member": cloud.project_id})
    membership = f"/v2/images/{accepted['id']}/members/{cloud.project_id}"
    cloud.put("glance", membership, {"status": "accepted"})
    yield _unfound("shared", "offered", offered["id"], "shared but not accepted")
    yield case("shared and accepted", image="accepted")
