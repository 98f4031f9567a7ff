//! A tenant's objects that are valid in the demo cloud: a Cluster with its template, and a
//! HostedCluster.

use std::sync::Arc;

use machineguard_model::{Kind, Platform};
use serde_json::{Value, json};

use crate::bench::{Bench, Setup};
use crate::manifest::{CLUSTER, Manifest, yaml};

pub const TENANT: &str = "team-a";

const AWS_MACHINE: &str = "
ami: {id: ami-0a1b2c3d4e5f60718}
instanceType: m6i.xlarge
iamInstanceProfile: demo-x7k2p-worker-profile
";

const AWS_CLUSTER: &str = "
spec:
  region: us-east-1
  sshKeyName: ops
  identityRef: {kind: AWSClusterStaticIdentity, name: shared}
  network:
    vpc: {id: vpc-0aa11bb22cc33dd44}
    subnets:
      - {id: subnet-0aa11bb22cc33dd44, availabilityZone: us-east-1a, isPublic: false}
      - {id: subnet-0bb22cc33dd44ee55, availabilityZone: us-east-1b, isPublic: false}
      - {id: subnet-0dd44ee55ff66aa77, availabilityZone: us-east-1a, isPublic: true}
status:
  ready: true
  networkStatus:
    securityGroups:
      node: {id: sg-0aa11bb22cc33dd44, name: demo-x7k2p-node}
      lb: {id: sg-0bb22cc33dd44ee55, name: demo-x7k2p-lb}
      controlplane: {id: sg-0aa11bb22cc33dd44, name: demo-x7k2p-node}
";

const OPENSTACK_MACHINE: &str = "
image: {filter: {name: rhcos-4.5}}
flavor: {filter: {name: m1.large}}
";

const OPENSTACK_CLUSTER: &str = "
spec:
  identityRef: {name: cloud, cloudName: openstack}
  network: {id: 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d01}
status:
  initialization: {provisioned: true}
  network:
    id: 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d01
    name: demo-x7k2p-openshift
    subnets: [{id: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a01, name: demo-x7k2p-nodes, cidr: 10.0.0.0/16}]
";

const AWS_POOL: &str = "
type: AWS
aws: {ami: ami-0a1b2c3d4e5f60718, instanceType: m6i.xlarge, subnet: {id: subnet-0aa11bb22cc33dd44}}
";

const OPENSTACK_POOL: &str = "
type: OpenStack
openstack: {imageName: rhcos-4.5, flavor: m1.large}
";

fn by_platform<T>(platform: Platform, aws: T, openstack: T) -> T {
    match platform {
        Platform::Aws => aws,
        Platform::OpenStack => openstack,
    }
}

pub fn link(kind: Kind, name: &str) -> Value {
    json!({"apiGroup": kind.group(), "kind": kind.as_str(), "name": name})
}

impl Manifest {
    pub fn of_tenant(kind: Kind, platform: Platform, name: &str, rest: Value) -> Self {
        let raw = json!({
            "apiVersion": kind.api_version(),
            "kind": kind.as_str(),
            "metadata": {"name": name, "namespace": TENANT},
        });
        Self { kind, platform, raw }.merged::<&str>(&[], rest)
    }

    pub fn named(&self, name: &str) -> Self {
        self.merged(&["metadata", "name"], json!(name))
    }

    /// Named `worker`.
    pub fn template(platform: Platform) -> Self {
        let kind = by_platform(platform, Kind::AwsMachineTemplate, Kind::OpenStackMachineTemplate);
        let spec = yaml(by_platform(platform, AWS_MACHINE, OPENSTACK_MACHINE));
        Self::of_tenant(kind, platform, "worker", json!({"spec": {"template": {"spec": spec}}}))
    }

    /// Of two Machines from the template `worker`, in the Cluster `demo`.
    pub fn deployment(platform: Platform) -> Self {
        let template = link(Self::template(platform).kind, "worker");
        let machine =
            json!({"clusterName": "demo", "version": "v1.34.1", "infrastructureRef": template});
        let spec = json!({"clusterName": "demo", "replicas": 2, "template": {"spec": machine}});
        Self::of_tenant(Kind::MachineDeployment, platform, "workers", json!({"spec": spec}))
    }

    /// Named `demo`, and provisioned.
    pub fn cluster(platform: Platform) -> Self {
        let infrastructure = link(Self::provider_cluster(platform).kind, "demo-infra");
        let control_plane = link(Kind::KubeadmControlPlane, "masters");
        let rest = json!({
            "spec": {"infrastructureRef": infrastructure, "controlPlaneRef": control_plane},
            "status": {"initialization": {"infrastructureProvisioned": true}},
        });
        Self::of_tenant(Kind::Cluster, platform, "demo", rest)
    }

    /// The AWSCluster or OpenStackCluster.
    pub fn provider_cluster(platform: Platform) -> Self {
        let kind = by_platform(platform, Kind::AwsCluster, Kind::OpenStackCluster);
        let rest = yaml(by_platform(platform, AWS_CLUSTER, OPENSTACK_CLUSTER));
        Self::of_tenant(kind, platform, "demo-infra", rest)
    }

    /// Open to every namespace.
    pub fn static_identity() -> Self {
        let spec = yaml("spec: {secretRef: keys, allowedNamespaces: {}}");
        Self::of_tenant(Kind::AwsStaticIdentity, Platform::Aws, "shared", spec)
    }

    /// Of two Machines, in the HostedCluster `hosted`.
    pub fn node_pool(platform: Platform) -> Self {
        let cloud = yaml(by_platform(platform, AWS_POOL, OPENSTACK_POOL));
        let spec = json!({
            "clusterName": "hosted",
            "replicas": 2,
            "management": {"upgradeType": "Replace"},
            "platform": cloud,
        });
        Self::of_tenant(Kind::NodePool, platform, "pool", json!({"spec": spec}))
    }

    pub fn hosted_cluster(platform: Platform) -> Self {
        let cloud = yaml(by_platform(
            platform,
            "{type: AWS, aws: {region: us-east-1}}",
            "{type: OpenStack, openstack: {identityRef: {name: cloud, cloudName: openstack}}}",
        ));
        let rest = json!({"spec": {"infraID": CLUSTER, "platform": cloud}});
        Self::of_tenant(Kind::HostedCluster, platform, "hosted", rest)
    }
}

impl Bench {
    /// With all of the above stored, but for the NodePool.
    pub fn of_tenant(platform: Platform) -> Self {
        let mut setup = Setup::new(platform);
        if platform == Platform::Aws {
            let hosted = format!("{TENANT}/hosted=capa-system/keys").parse().unwrap();
            Arc::make_mut(&mut setup.cluster.tenancy).hosted_credentials.push(hosted);
        }
        let bench = setup.start();
        bench.put_secret_in("capa-system", "keys", "credentials", "valid");
        bench.put_secret_in(TENANT, "cloud", "clouds.yaml", "valid");
        bench.put_all(&[
            Manifest::template(platform),
            Manifest::deployment(platform),
            Manifest::cluster(platform),
            Manifest::provider_cluster(platform),
            Manifest::static_identity(),
            Manifest::hosted_cluster(platform),
        ]);
        bench
    }

    /// The Cluster `foreign`, whose identity is for another namespace.
    pub fn put_foreign_cluster(&self) {
        let aws = Platform::Aws;
        self.put_all(&[
            Manifest::cluster(aws)
                .named("foreign")
                .with("spec: {infrastructureRef: {name: foreign}, controlPlaneRef: null}"),
            Manifest::provider_cluster(aws).named("foreign").with("spec: {identityRef: {name: b}}"),
            Manifest::static_identity().named("b").with("spec: {allowedNamespaces: {list: [b]}}"),
        ]);
    }
}
