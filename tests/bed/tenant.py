"""A namespace of a management cluster, and manifests that would boot on the bed's clouds.

Builders only return manifests. Keywords replace fields of the spec, and DROP leaves one out.
"""

from abc import ABC, abstractmethod
from typing import Any

from bed import manifests, names
from bed.aws import amis
from bed.aws.moto import Moto
from bed.kube.client import Kube, ref
from bed.kube.cluster_api import KINDS, NEW, api_version
from bed.manifests import changed
from bed.openstack.front import Front
from bed.openstack.project import NETWORK, SUBNET, Project
from bed.support import Json, unique

CLUSTER, TEMPLATE, CONTROL_PLANE, HOSTED = "demo", "worker", "masters", "hosted"
CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
PAUSED = "cluster.x-k8s.io/paused"
CAPA_NAMESPACE = "capa-system"
KUBERNETES = "v1.34.1"

# The field of a deployment or set at which a fault of its template is reported.
TEMPLATE_LINK = "spec.template.spec.infrastructureRef"

_RELEASE = {"image": "registry.example/release:4.22.0"}


class Tenant(ABC):
    platform: str

    def __init__(self, kube: Kube, version: str = NEW, namespace: str = "") -> None:
        self.kube, self.version, self.namespace = kube, version, namespace or unique("team")
        self.infra_id = unique(HOSTED)
        kube.apply(ref("Namespace", self.namespace)).check()

    @property
    def flags(self) -> tuple[str, ...]:
        """With which either program reaches this tenant's objects and cloud."""
        return ("--tenant-namespace", self.namespace)

    @abstractmethod
    def machine_spec(self, **changes: Any) -> Json: ...

    @abstractmethod
    def provider_cluster(self, name: str = CLUSTER, **changes: Any) -> Json:
        """The AWSCluster or OpenStackCluster, with the status of a provisioned one."""

    @abstractmethod
    def credentials(self) -> list[Json]:
        """The Secret, and any identity."""

    @abstractmethod
    def _pool(self) -> Json: ...

    @abstractmethod
    def _hosted(self) -> Json: ...

    def manifest(self, kind: str, name: str, spec: Json) -> Json:
        is_namespaced = KINDS[kind].scope == "Namespaced"
        metadata = {"name": name} | ({"namespace": self.namespace} if is_namespaced else {})
        version = api_version(kind, self.version)
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}

    def link(self, kind: str, name: str) -> Json:
        if self.version == NEW:
            return {"apiGroup": KINDS[kind].group, "kind": kind, "name": name}
        return {"apiVersion": api_version(kind, self.version), "kind": kind, "name": name}

    def template(self, name: str = TEMPLATE, **changes: Any) -> Json:
        spec = {"template": {"spec": self.machine_spec(**changes)}}
        return self.manifest(f"{self.platform}MachineTemplate", name, spec)

    def provider_machine(self, name: str, **changes: Any) -> Json:
        """The AWSMachine or OpenStackMachine."""
        return self.manifest(f"{self.platform}Machine", name, self.machine_spec(**changes))

    def cluster(self, name: str = CLUSTER, **changes: Any) -> Json:
        """With the status of a provisioned one."""
        spec = {
            "infrastructureRef": self.link(f"{self.platform}Cluster", name),
            "controlPlaneRef": self.link("KubeadmControlPlane", f"{name}-{CONTROL_PLANE}"),
        }
        status: Json = {"infrastructureReady": True}
        if self.version == NEW:
            status = {"initialization": {"infrastructureProvisioned": True}}
        return self.manifest("Cluster", name, changed(spec, changes)) | {"status": status}

    def _machine(self, infrastructure: Json, cluster: str, changes: Json) -> Json:
        spec = {
            "clusterName": cluster,
            "version": KUBERNETES,
            "bootstrap": {"dataSecretName": "bootstrap"},
            "infrastructureRef": infrastructure,
        }
        return changed(spec, changes)

    def machine(self, name: str, *, cluster: str = CLUSTER, **changes: Any) -> Json:
        """Whose AWSMachine or OpenStackMachine has the same name."""
        link = self.link(f"{self.platform}Machine", name)
        return self.manifest("Machine", name, self._machine(link, cluster, changes))

    def deployment(
        self,
        name: str = "workers",
        *,
        template: str = TEMPLATE,
        cluster: str = CLUSTER,
        replicas: int = 1,
        kind: str = "MachineDeployment",
        **changes: Any,
    ) -> Json:
        """Or a MachineSet. Other keywords replace fields of its Machines' spec."""
        labels = {CLUSTER_LABEL: cluster, "pool": name}
        link = self.link(f"{self.platform}MachineTemplate", template)
        machine = {"metadata": {"labels": labels}, "spec": self._machine(link, cluster, changes)}
        spec = {"clusterName": cluster, "replicas": replicas, "selector": {"matchLabels": labels}}
        return self.manifest(kind, name, spec | {"template": machine})

    def control_plane(
        self, *, template: str = TEMPLATE, cluster: str = CLUSTER, replicas: int = 3
    ) -> Json:
        machine = {"infrastructureRef": self.link(f"{self.platform}MachineTemplate", template)}
        spec = {
            "replicas": replicas,
            "version": KUBERNETES,
            "kubeadmConfigSpec": {"format": "cloud-config"},
            "machineTemplate": {"spec": machine} if self.version == NEW else machine,
        }
        return self.manifest("KubeadmControlPlane", f"{cluster}-{CONTROL_PLANE}", spec)

    def hosted_cluster(self, name: str = HOSTED, **changes: Any) -> Json:
        """Keywords replace fields of its cloud's part of `spec.platform`."""
        services = ("APIServer", "OAuthServer", "Konnectivity", "Ignition")
        route = {"servicePublishingStrategy": {"type": "Route"}}
        spec = {
            "infraID": self.infra_id,
            "release": _RELEASE,
            "pullSecret": {"name": "pull-secret"},
            "services": [{"service": service} | route for service in services],
            "platform": self._platform(changed(self._hosted(), changes)),
        }
        return self.manifest("HostedCluster", name, spec)

    def node_pool(
        self, name: str = "pool", *, cluster: str = HOSTED, replicas: int = 1, **changes: Any
    ) -> Json:
        """Other keywords replace fields of its cloud's part of `spec.platform`."""
        spec = {
            "clusterName": cluster,
            "replicas": replicas,
            "release": _RELEASE,
            "management": {"upgradeType": "Replace"},
            "platform": self._platform(changed(self._pool(), changes)),
        }
        return self.manifest("NodePool", name, spec)

    def _platform(self, settings: Json) -> Json:
        return {"type": self.platform, self.platform.lower(): settings}

    def surroundings(self) -> list[Json]:
        """All that a deployment, a control plane and a NodePool link to."""
        clusters = [self.provider_cluster(), self.cluster(), self.hosted_cluster()]
        return [*self.credentials(), *clusters, self.template()]

    def store(self, *objects: Json) -> None:
        """Applies each, and then writes its status as a controller would."""
        for obj in objects:
            self.kube.apply({key: value for key, value in obj.items() if key != "status"}).check()
            if "status" in obj:
                self.kube.set_status(obj, obj["status"])


class AwsTenant(Tenant):
    platform = "AWS"

    def __init__(self, kube: Kube, moto: Moto, version: str = NEW, namespace: str = "") -> None:
        super().__init__(kube, version, namespace)
        self.moto = moto
        kube.apply(ref("Namespace", CAPA_NAMESPACE)).check()

    @property
    def flags(self) -> tuple[str, ...]:
        named = f"{self.namespace}={CAPA_NAMESPACE}/{self.namespace}"
        return (*super().flags, "--hosted-credentials", named)

    def machine_spec(self, **changes: Any) -> Json:
        spec = {
            "ami": {"id": amis.X86_64},
            "instanceType": "m6i.xlarge",
            "iamInstanceProfile": names.aws_profile_name("worker"),
        }
        return changed(spec, changes)

    def provider_cluster(self, name: str = CLUSTER, **changes: Any) -> Json:
        subnets = [
            {"id": subnet, "availabilityZone": zone, "isPublic": False}
            for zone, subnet in self.moto.subnets.items()
        ]
        spec = {
            "region": names.AWS_REGION,
            "sshKeyName": names.AWS_KEY_PAIR,
            "identityRef": {"kind": "AWSClusterStaticIdentity", "name": self.namespace},
            "network": {"vpc": {"id": self.moto.vpc_id}, "subnets": subnets},
        }
        node, lb = ({"id": id_, "name": it} for it, id_ in self.moto.security_groups.items())
        groups = {"node": node, "lb": lb, "controlplane": node}
        status = {"ready": True, "networkStatus": {"securityGroups": groups}}
        return self.manifest("AWSCluster", name, changed(spec, changes)) | {"status": status}

    def credentials(self, key_id: str = names.AWS_SECRET_KEY_ID) -> list[Json]:
        """A static identity for this namespace alone. It and its Secret have the same name."""
        keys = {"AccessKeyID": key_id, "SecretAccessKey": "not-a-real-key"}
        spec = {"secretRef": self.namespace, "allowedNamespaces": {"list": [self.namespace]}}
        return [
            manifests.secret(self.namespace, keys, CAPA_NAMESPACE),
            self.manifest("AWSClusterStaticIdentity", self.namespace, spec),
        ]

    def _pool(self) -> Json:
        return {
            "ami": amis.X86_64,
            "instanceType": "m6i.xlarge",
            "instanceProfile": names.aws_profile_name("worker"),
            "subnet": {"id": self.moto.subnets[names.AWS_ZONES[0]]},
        }

    def _hosted(self) -> Json:
        users = "controlPlaneOperator imageRegistry ingress kubeCloudController network"
        roles = {
            f"{user}ARN": f"arn:aws:iam::123456789012:role/{user}"
            for user in (*users.split(), "nodePoolManagement", "storage")
        }
        return {"region": names.AWS_REGION, "rolesRef": roles}


class OpenStackTenant(Tenant):
    platform = "OpenStack"

    def __init__(
        self, kube: Kube, project: Project, front: Front, version: str = NEW, namespace: str = ""
    ) -> None:
        super().__init__(kube, version, namespace)
        self.project, self.front = project, front
        self.identity_ref = {"name": "cloud", "cloudName": "openstack"}

    @property
    def flags(self) -> tuple[str, ...]:
        return (*super().flags, "--tenant-endpoint", "127.0.0.1")

    def flavor(self, name: str) -> Json | str:
        """The value of `flavor`, in this version's form."""
        return {"filter": {"name": name}} if self.version == NEW else name

    def machine_spec(self, **changes: Any) -> Json:
        spec = {"image": {"filter": {"name": "rhcos-4.5"}}, "flavor": self.flavor("m1.large")}
        return changed(spec, changes)

    def provider_cluster(self, name: str = CLUSTER, **changes: Any) -> Json:
        network = {"id": self.project.seeded["networks"][NETWORK]}
        subnet = {"id": self.project.seeded["subnets"][SUBNET], "name": SUBNET}
        spec = {"identityRef": self.identity_ref, "network": network}
        status = {
            "initialization": {"provisioned": True},
            "network": network | {"name": NETWORK, "subnets": [subnet | {"cidr": "10.0.0.0/16"}]},
        }
        return self.manifest("OpenStackCluster", name, changed(spec, changes)) | {"status": status}

    def credentials(self) -> list[Json]:
        return [
            manifests.secret("cloud", {"clouds.yaml": self.front.clouds_yaml()}, self.namespace)
        ]

    def _pool(self) -> Json:
        return {"imageName": "rhcos-4.5", "flavor": "m1.large"}

    def _hosted(self) -> Json:
        return {"identityRef": self.identity_ref}
