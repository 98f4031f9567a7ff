//! Reads an object of any of the three kinds as one Machine or template.

use serde_json::Value;

use super::schema::{Envelope, MachineSpec, SetSpec, Status, Template};
use super::{Dispatch, launch};
use crate::decode::{DecodeIssue, Dialect, decode};
use crate::metadata::Metadata;
use crate::{ClusterInfo, Kind, Object, Selector};

#[derive(Clone, Debug, Default)]
pub struct View {
    /// Of the Machine or, for a set, of its template.
    pub machine: MachineSpec,
    pub(crate) template_metadata: Option<Metadata>,
    pub selector: Selector,
    /// A ControlPlaneMachineSet that manages its Machines.
    pub active: bool,
    pub status: Status,
    pub dispatch: Dispatch,
    /// Paths are relative to the providerSpec.
    pub provider_issues: Vec<DecodeIssue>,
}

impl View {
    pub(crate) fn read(kind: Kind, raw: Value, namespace: &str, cluster: &ClusterInfo) -> Object {
        let (mut metadata, spec, status, mut decode_issues) = match kind {
            Kind::Machine => {
                let (machine, decode_issues) =
                    decode::<Envelope<MachineSpec>>(&raw, Dialect::Kubernetes);
                let template = Template { spec: machine.spec, ..Template::default() };
                (
                    machine.metadata,
                    SetSpec { template, ..SetSpec::default() },
                    machine.status,
                    decode_issues,
                )
            }
            _ => {
                let (set, decode_issues) = decode::<Envelope<SetSpec>>(&raw, Dialect::Kubernetes);
                (set.metadata, set.spec, set.status, decode_issues)
            }
        };
        // Status is the controllers' to write; a user cannot mend it.
        decode_issues.retain(|issue| !issue.path.starts_with("status"));
        if metadata.namespace.is_empty() {
            namespace.clone_into(&mut metadata.namespace);
        }
        let template = match kind {
            Kind::ControlPlaneMachineSet => {
                spec.template.control_plane.map(|inner| *inner).unwrap_or_default()
            }
            _ => spec.template,
        };
        let value = provider_value(kind, &raw);
        let dispatch = Dispatch::of(value, cluster.platform);
        let failure_domains =
            (kind == Kind::ControlPlaneMachineSet).then_some(&template.failure_domains);
        let (launches, provider_issues) = match dispatch {
            Dispatch::Supported(platform) => {
                launch::read(platform, value, &metadata.namespace, failure_domains, cluster)
            }
            _ => Default::default(),
        };
        let view = Self {
            machine: template.spec,
            template_metadata: (kind != Kind::Machine).then_some(template.metadata),
            selector: spec.selector,
            active: spec.state == "Active",
            status,
            dispatch,
            provider_issues,
        };
        let view = crate::View::MachineApi(view);
        Object { kind, raw, metadata, replicas: spec.replicas, decode_issues, launches, view }
    }

    /// Whether a number in the providerSpec has the wrong type, and so reads as zero.
    pub fn is_malformed(&self, field: &str) -> bool {
        self.provider_issues.iter().any(|issue| issue.path.eq_ignore_ascii_case(field))
    }
}

pub(super) fn provider_value(kind: Kind, raw: &Value) -> &Value {
    let mut keys = kind.machine_keys().iter().chain(&["spec", "providerSpec", "value"]);
    keys.try_fold(raw, |value, key| value.get(key)).unwrap_or(&Value::Null)
}
