//! The fields that OpenShift's CRDs allow outside the providerSpec. An end-to-end test compares
//! this with a real API server.

use machineguard_model::Kind;

use self::Presence::{Gated, Optional, Required};
use self::Shape::{
    Any, Boolean, Constrained, Enum, FreeMap, Integer, List, Map, Status, Struct, Text, Time,
};
use super::object_value_invalid::Constraint;

#[derive(Clone, Copy)]
pub enum Shape {
    /// Not examined.
    Any,
    Boolean,
    Integer,
    Text,
    Time,
    Enum(&'static [&'static str]),
    List(&'static Shape),
    /// Of text.
    Map,
    FreeMap,
    Struct(&'static [Property]),
    /// An apply cannot write it, so only its keys count.
    Status(&'static [&'static str]),
    Constrained(&'static Shape, &'static [Constraint]),
}

pub type Property = (&'static str, Presence, Shape);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Optional,
    Required,
    /// In the schema only of a cluster that has a feature gate on.
    Gated,
}

pub fn of(kind: Kind) -> Shape {
    match kind {
        Kind::Machine => MACHINE,
        Kind::MachineSet => MACHINE_SET,
        Kind::ControlPlaneMachineSet => CONTROL_PLANE_SET,
        _ => Any,
    }
}

const MACHINE: Shape = Struct(&[
    ("apiVersion", Optional, Any),
    ("kind", Optional, Any),
    ("metadata", Optional, METADATA),
    ("spec", Optional, MACHINE_SPEC),
    ("status", Optional, MACHINE_STATUS),
]);

const MACHINE_SET: Shape = Struct(&[
    ("apiVersion", Optional, Any),
    ("kind", Optional, Any),
    ("metadata", Optional, METADATA),
    ("spec", Optional, SET_SPEC),
    ("status", Optional, SET_STATUS),
]);

const CONTROL_PLANE_SET: Shape = Struct(&[
    ("apiVersion", Optional, Any),
    ("kind", Optional, Any),
    ("metadata", Optional, METADATA),
    ("spec", Optional, CONTROL_PLANE_SPEC),
    ("status", Optional, CONTROL_PLANE_STATUS),
]);

const METADATA: Shape = Struct(&[
    ("name", Optional, Text),
    ("generateName", Optional, Text),
    ("namespace", Optional, Text),
    ("labels", Optional, Map),
    ("annotations", Optional, Map),
    ("finalizers", Optional, List(&Text)),
    ("ownerReferences", Optional, List(&OWNER)),
    ("uid", Optional, Text),
    ("resourceVersion", Optional, Text),
    ("selfLink", Optional, Text),
    ("generation", Optional, Integer),
    ("creationTimestamp", Optional, Time),
    ("deletionTimestamp", Optional, Time),
    ("deletionGracePeriodSeconds", Optional, Integer),
    ("managedFields", Optional, List(&FreeMap)),
]);

const OWNER: Shape = Struct(&[
    ("apiVersion", Required, Text),
    ("kind", Required, Text),
    ("name", Required, Text),
    ("uid", Required, Text),
    ("controller", Optional, Boolean),
    ("blockOwnerDeletion", Optional, Boolean),
]);

/// Of a template, or for a Node.
const INNER_METADATA: Shape = Struct(&[
    ("name", Optional, Text),
    ("generateName", Optional, Text),
    ("namespace", Optional, Text),
    ("labels", Optional, Map),
    ("annotations", Optional, Map),
    ("ownerReferences", Optional, Constrained(&List(&OWNER), &[Constraint::Unique("uid")])),
]);

const AUTHORITY: Shape = Enum(&["MachineAPI", "ClusterAPI"]);

const MACHINE_SPEC: Shape = Struct(&[
    ("metadata", Optional, INNER_METADATA),
    (
        "lifecycleHooks",
        Optional,
        Struct(&[("preDrain", Optional, HOOKS), ("preTerminate", Optional, HOOKS)]),
    ),
    ("providerID", Optional, Text),
    ("providerSpec", Optional, Struct(&[("value", Optional, FreeMap)])),
    ("taints", Optional, List(&TAINT)),
    ("authoritativeAPI", Gated, AUTHORITY),
]);

const HOOKS: Shape = Constrained(&List(&HOOK), &[Constraint::Unique("name")]);

const HOOK: Shape = Struct(&[
    ("name", Required, Constrained(&Text, &[Constraint::Length(3, 256), Constraint::HookName])),
    ("owner", Required, Constrained(&Text, &[Constraint::Length(3, 512)])),
]);

const TAINT: Shape = Struct(&[
    ("key", Required, Text),
    ("value", Optional, Text),
    ("effect", Required, Text),
    ("timeAdded", Optional, Time),
]);

const SELECTOR: Shape =
    Struct(&[("matchLabels", Optional, Map), ("matchExpressions", Optional, List(&REQUIREMENT))]);

const REQUIREMENT: Shape = Struct(&[
    ("key", Required, Text),
    ("operator", Required, Text),
    ("values", Optional, List(&Text)),
]);

const SET_SPEC: Shape = Struct(&[
    ("replicas", Optional, Constrained(&Integer, &[Constraint::NotNegative])),
    ("minReadySeconds", Optional, Constrained(&Integer, &[Constraint::Int32])),
    ("deletePolicy", Optional, Enum(&["Random", "Newest", "Oldest"])),
    ("selector", Optional, SELECTOR),
    (
        "template",
        Optional,
        Struct(&[("metadata", Optional, INNER_METADATA), ("spec", Optional, MACHINE_SPEC)]),
    ),
    ("authoritativeAPI", Gated, AUTHORITY),
]);

const CONTROL_PLANE_SPEC: Shape = Struct(&[
    ("replicas", Optional, Constrained(&Integer, &[Constraint::ControlPlaneSize])),
    ("state", Optional, Enum(&["Active", "Inactive"])),
    ("strategy", Optional, Struct(&[("type", Optional, Enum(&["RollingUpdate", "OnDelete"]))])),
    (
        "machineNamePrefix",
        Optional,
        Constrained(&Text, &[Constraint::Length(1, 245), Constraint::Subdomain]),
    ),
    ("selector", Required, SELECTOR),
    ("template", Required, CONTROL_PLANE_TEMPLATE),
]);

const MACHINE_TYPE: &str = "machines_v1beta1_machine_openshift_io";

const CONTROL_PLANE_TEMPLATE: Shape = Struct(&[
    ("machineType", Required, Enum(&[MACHINE_TYPE])),
    (MACHINE_TYPE, Required, CONTROL_PLANE_MACHINE),
]);

const CONTROL_PLANE_MACHINE: Shape = Struct(&[
    (
        "metadata",
        Required,
        Struct(&[
            ("labels", Required, Constrained(&Map, &[Constraint::ControlPlaneLabels])),
            ("annotations", Optional, Map),
        ]),
    ),
    ("spec", Required, MACHINE_SPEC),
    ("failureDomains", Optional, FAILURE_DOMAINS),
]);

const PLATFORMS: &[&str] = &[
    "AWS",
    "OpenStack",
    "Azure",
    "GCP",
    "VSphere",
    "Nutanix",
    "AlibabaCloud",
    "BareMetal",
    "EquinixMetal",
    "External",
    "IBMCloud",
    "KubeVirt",
    "Libvirt",
    "None",
    "oVirt",
    "PowerVS",
    "",
];

const FAILURE_DOMAINS: Shape = Constrained(
    &Struct(&[
        ("platform", Required, Enum(PLATFORMS)),
        ("aws", Optional, List(&AWS_DOMAIN)),
        ("openstack", Optional, List(&OPENSTACK_DOMAIN)),
        ("azure", Optional, List(&AZURE_DOMAIN)),
        ("gcp", Optional, List(&Struct(&[("zone", Required, Text)]))),
        ("vsphere", Optional, Constrained(&List(&VSPHERE_DOMAIN), &[Constraint::Unique("name")])),
        ("nutanix", Optional, Constrained(&List(&NUTANIX_DOMAIN), &[Constraint::Unique("name")])),
    ]),
    &[Constraint::Union("platform", &["AWS", "OpenStack", "Azure", "GCP", "VSphere", "Nutanix"])],
);

const AWS_DOMAIN: Shape = Constrained(
    &Struct(&[
        ("placement", Optional, Struct(&[("availabilityZone", Required, Text)])),
        ("subnet", Optional, AWS_SUBNET),
    ]),
    &[Constraint::NotEmpty],
);

const SUBNET_TYPES: &[&str] = &["ID", "ARN", "Filters"];

const AWS_SUBNET: Shape = Constrained(
    &Struct(&[
        ("type", Required, Enum(SUBNET_TYPES)),
        ("id", Optional, Text),
        ("arn", Optional, Text),
        (
            "filters",
            Optional,
            List(&Struct(&[("name", Required, Text), ("values", Optional, List(&Text))])),
        ),
    ]),
    &[Constraint::Union("type", SUBNET_TYPES)],
);

const OPENSTACK_DOMAIN: Shape = Constrained(
    &Struct(&[
        (
            "availabilityZone",
            Optional,
            Constrained(&Text, &[Constraint::Length(1, 63), Constraint::Without(&[':', ' '])]),
        ),
        ("rootVolume", Optional, OPENSTACK_ROOT_VOLUME),
    ]),
    &[Constraint::NotEmpty, Constraint::RootVolumeZone],
);

const OPENSTACK_ROOT_VOLUME: Shape = Struct(&[
    (
        "availabilityZone",
        Optional,
        Constrained(&Text, &[Constraint::Length(1, 63), Constraint::Without(&[' '])]),
    ),
    ("volumeType", Required, Constrained(&Text, &[Constraint::Length(1, 255)])),
]);

const AZURE_DOMAIN: Shape = Struct(&[
    ("zone", Required, Text),
    ("subnet", Optional, Constrained(&Text, &[Constraint::Length(1, 80), Constraint::AzureName])),
]);

const VSPHERE_DOMAIN: Shape = Struct(&[("name", Required, Text)]);

const NUTANIX_DOMAIN: Shape = Struct(&[(
    "name",
    Required,
    Constrained(&Text, &[Constraint::Length(1, 64), Constraint::NutanixName]),
)]);

const MACHINE_STATUS: Shape = Status(&[
    "addresses",
    "authoritativeAPI",
    "conditions",
    "errorMessage",
    "errorReason",
    "lastOperation",
    "lastUpdated",
    "nodeRef",
    "phase",
    "providerStatus",
    "synchronizedGeneration",
]);

const SET_STATUS: Shape = Status(&[
    "authoritativeAPI",
    "availableReplicas",
    "conditions",
    "errorMessage",
    "errorReason",
    "fullyLabeledReplicas",
    "labelSelector",
    "observedGeneration",
    "readyReplicas",
    "replicas",
    "synchronizedGeneration",
]);

const CONTROL_PLANE_STATUS: Shape = Status(&[
    "conditions",
    "observedGeneration",
    "readyReplicas",
    "replicas",
    "unavailableReplicas",
    "updatedReplicas",
]);
