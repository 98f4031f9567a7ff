"""The WSGI pipeline of each service."""

from bed.openstack.configuration import write_ini
from bed.openstack.layout import Bed


def write_pipelines(bed: Bed) -> None:
    """Write the WSGI pipelines: upstream's, less CORS, proxying and profiling."""
    authtoken = "keystonemiddleware.auth_token:filter_factory"
    sizelimit = "oslo_middleware:RequestBodySizeLimiter.factory"

    def write(name: str, mapper: dict[str, str], routes: dict[str, list[str]]) -> None:
        """routes: {URL prefix: [filter factory, ..., application factory]}"""
        sections = {"composite:main": dict(mapper)}
        for index, (prefix, (*filters, application)) in enumerate(routes.items()):
            steps: list[str] = []
            for factory in filters:
                steps.append(f"filter{index}_{len(steps)}")
                sections[f"filter:{steps[-1]}"] = {"paste.filter_factory": factory}
            sections[f"app:app{index}"] = {"paste.app_factory": application}
            sections[f"pipeline:route{index}"] = {"pipeline": " ".join([*steps, f"app{index}"])}
            sections["composite:main"][prefix] = f"route{index}"
        write_ini(bed.etc / f"{name}-paste.ini", sections)

    # Glance alone filters first and routes afterwards.
    versions = "glance.api.middleware.version_negotiation:VersionNegotiationFilter.factory"
    write_ini(
        bed.etc / "glance-paste.ini",
        {
            "pipeline:main": {"pipeline": "versions authtoken context root"},
            "filter:versions": {
                "paste.filter_factory": versions,
            },
            "filter:authtoken": {"paste.filter_factory": authtoken, "delay_auth_decision": True},
            "filter:context": {
                "paste.filter_factory": "glance.api.middleware.context:ContextMiddleware.factory",
            },
            "composite:root": {
                "paste.composite_factory": "glance.api:root_app_factory",
                "/": "index",
                "/v2": "v2",
            },
            "app:index": {"paste.app_factory": "glance.api.versions:create_resource"},
            "app:v2": {"paste.app_factory": "glance.api.v2.router:API.factory"},
        },
    )

    write(
        "neutron",
        {"use": "egg:Paste#urlmap"},
        {
            "/": ["neutron.pecan_wsgi.app:versions_factory"],
            "/v2.0": [
                "oslo_middleware:RequestId.factory",
                "oslo_middleware:CatchErrors.factory",
                authtoken,
                "neutron.auth:NeutronKeystoneContext.factory",
                "neutron.api.extensions:plugin_aware_extension_middleware_factory",
                "neutron.api.v2.router:APIRouter.factory",
            ],
        },
    )

    request_id = "nova.api.compute_req_id:ComputeReqIdMiddleware.factory"
    faults = "nova.api.openstack:FaultWrapper.factory"
    write(
        "nova",
        {"use": "call:nova.api.openstack.urlmap:urlmap_factory"},
        {
            "/": [faults, "nova.api.openstack.compute.versions:Versions.factory"],
            "/v2.1": [request_id, faults, "nova.api.openstack.compute.versions:VersionsV2.factory"],
            "/v2.1/+": [
                request_id,
                faults,
                sizelimit,
                authtoken,
                "nova.api.auth:NovaKeystoneContext.factory",
                "nova.api.openstack.compute:APIRouterV21.factory",
            ],
        },
    )

    request_id = "cinder.api.middleware.request_id:RequestId.factory"
    faults = "cinder.api.middleware.fault:FaultWrapper.factory"
    write(
        "cinder",
        {"use": "call:cinder.api:root_app_factory"},
        {
            "/": [request_id, faults, "cinder.api.versions:Versions.factory"],
            "/v3": [
                request_id,
                faults,
                sizelimit,
                authtoken,
                "cinder.api.middleware.auth:CinderKeystoneContext.factory",
                "cinder.api.v3.router:APIRouter.factory",
            ],
        },
    )
