//! Objects that are valid in the demo cloud, and YAML merge patches on them.

use machineguard_model::{Kind, Platform, names};
use serde_json::{Value, json};

pub const CLUSTER: &str = "demo-x7k2p";

const AWS_SPEC: &str = "
apiVersion: machine.openshift.io/v1beta1
kind: AWSMachineProviderConfig
ami: {id: ami-0a1b2c3d4e5f60718}
instanceType: m6i.xlarge
placement: {region: us-east-1, availabilityZone: us-east-1a}
subnet: {filters: [{name: 'tag:Name', values: [demo-x7k2p-subnet-private-us-east-1a]}]}
securityGroups:
  - filters: [{name: 'tag:Name', values: [demo-x7k2p-node]}]
  - filters: [{name: 'tag:Name', values: [demo-x7k2p-lb]}]
iamInstanceProfile: {id: demo-x7k2p-worker-profile}
credentialsSecret: {name: aws-cloud-credentials}
userDataSecret: {name: worker-user-data}
";

const OPENSTACK_SPEC: &str = "
apiVersion: machine.openshift.io/v1alpha1
kind: OpenstackProviderSpec
image: rhcos-4.5
flavor: m1.large
networks: [{subnets: [{filter: {name: demo-x7k2p-nodes}}]}]
securityGroups: [{name: demo-x7k2p-worker}]
cloudName: openstack
cloudsSecret: {name: openstack-cloud-credentials, namespace: openshift-machine-api}
userDataSecret: {name: worker-user-data}
";

pub fn yaml(text: &str) -> Value {
    machineguard_model::documents::parse(text)
        .unwrap_or_else(|error| panic!("{text}: {error}"))
        .remove(0)
        .value
}

/// `value` inside one map per key.
pub fn nested<K: AsRef<str>>(keys: &[K], value: Value) -> Value {
    keys.iter().rfold(value, |inner, key| json!({ key.as_ref(): inner }))
}

#[derive(Clone, Debug)]
pub struct Manifest {
    pub kind: Kind,
    pub platform: Platform,
    pub raw: Value,
}

impl Manifest {
    pub fn new(kind: Kind, platform: Platform) -> Self {
        let spec = yaml(match platform {
            Platform::Aws => AWS_SPEC,
            Platform::OpenStack => OPENSTACK_SPEC,
        });
        let selected = json!({names::CLUSTER_LABEL: CLUSTER, "machine.openshift.io/cluster-api-machineset": "worker-a"});
        let raw = json!({
            "apiVersion": kind.api_version(),
            "kind": kind.as_str(),
            "metadata": {"name": "worker-a", "namespace": names::DEFAULT_NAMESPACE},
        });
        let set = match kind {
            Kind::MachineSet => json!({"replicas": 2, "selector": {"matchLabels": selected}}),
            Kind::ControlPlaneMachineSet => {
                json!({"state": "Active", "selector": {"matchLabels": selected}})
            }
            _ => json!({}),
        };
        Self { kind, platform, raw }
            .merged(&["spec"], set)
            .merged(kind.machine_keys(), json!({"metadata": {"labels": selected}, "spec": {"providerSpec": {"value": spec}}}))
            .with_role("worker")
    }

    pub fn machine(platform: Platform) -> Self {
        Self::new(Kind::Machine, platform)
    }

    pub fn machine_set(platform: Platform) -> Self {
        Self::new(Kind::MachineSet, platform)
    }

    /// A Machine whose instance is the one in the demo inventory.
    pub fn running(platform: Platform) -> Self {
        let id = match platform {
            Platform::Aws => "aws:///us-east-1a/i-0aaaaaaaaaaaaaaaa",
            Platform::OpenStack => "openstack:///51f0c3d8-7e29-4a6b-b3c5-9d8e2a7f6c01",
        };
        let stored = json!({
            "metadata": {"finalizers": [names::MACHINE_FINALIZER, "example.com/backup"]},
            "spec": {"providerID": id, "lifecycleHooks": {"preTerminate": [{"name": "Wipe", "owner": "ops"}]}},
            "status": {"phase": "Running"},
        });
        Self::machine(platform).merged::<&str>(&[], stored)
    }

    /// A ControlPlaneMachineSet with all that its schema requires.
    pub fn control_plane_file(platform: Platform) -> Self {
        Self::new(Kind::ControlPlaneMachineSet, platform).with_role("master").with(
            "metadata: {name: cluster}\n\
            spec: {template: {machineType: machines_v1beta1_machine_openshift_io}}",
        )
    }

    /// A set of that name, which selects by it.
    pub fn renamed(&self, name: &str) -> Self {
        let labels = json!({"machine.openshift.io/cluster-api-machineset": name});
        self.merged(&["metadata", "name"], json!(name))
            .merged(&["spec", "selector", "matchLabels"], labels.clone())
            .merged(&["spec", "template", "metadata", "labels"], labels)
    }

    pub fn with_role(&self, role: &str) -> Self {
        let labels = json!({names::ROLE_LABEL: role, names::TYPE_LABEL: role});
        self.merged(self.kind.machine_keys(), json!({"metadata": {"labels": labels}}))
    }

    pub fn without_role(&self) -> Self {
        let labels = json!({names::ROLE_LABEL: null, names::TYPE_LABEL: null});
        self.merged(self.kind.machine_keys(), json!({"metadata": {"labels": labels}}))
    }

    /// A Machine of that name and role, which no set has made.
    pub fn standalone(&self, name: &str, role: &str) -> Self {
        let labels = json!({"machine.openshift.io/cluster-api-machineset": null});
        self.with_role(role).merged(&["metadata"], json!({"name": name, "labels": labels}))
    }

    pub fn owned_by(&self, kind: &str) -> Self {
        let owner = json!({"kind": kind, "name": "owner", "controller": true});
        self.merged(&["metadata", "ownerReferences"], json!([owner]))
    }

    pub fn deleting(&self) -> Self {
        self.with("metadata: {deletionTimestamp: '2025-01-01T00:00:00Z'}")
    }

    /// Patches the whole object.
    pub fn with(&self, patch: &str) -> Self {
        self.merged::<&str>(&[], yaml(patch))
    }

    /// Patches the providerSpec, or what another family has in its place.
    pub fn with_spec(&self, patch: &str) -> Self {
        self.merged(&self.spec_keys(), yaml(patch))
    }

    pub fn merged<K: AsRef<str>>(&self, keys: &[K], patch: Value) -> Self {
        let mut manifest = self.clone();
        json_patch::merge(&mut manifest.raw, &nested(keys, patch));
        manifest
    }

    pub fn spec(&self) -> &Value {
        self.spec_keys().iter().fold(&self.raw, |value, key| &value[key])
    }

    /// For setting a null, which a merge patch cannot.
    pub fn spec_mut(&mut self) -> &mut Value {
        self.spec_keys().iter().fold(&mut self.raw, |value, key| &mut value[key])
    }

    fn spec_keys(&self) -> Vec<&'static str> {
        let within: &[&str] = match (self.kind, self.platform) {
            (Kind::NodePool, Platform::Aws) => &["spec", "platform", "aws"],
            (Kind::NodePool, Platform::OpenStack) => &["spec", "platform", "openstack"],
            _ if Kind::MACHINE_API.contains(&self.kind) => &["spec", "providerSpec", "value"],
            _ => &["spec"],
        };
        [self.kind.machine_keys(), within].concat()
    }
}
