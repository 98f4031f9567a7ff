//! Gives the objects of an Insights archive their usual form. Pure.
//!
//! Insights writes an `x` for each character of some values, and a rule would take that for a
//! fault. Such a value is taken from where the archive still has it, or else removed.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use machineguard_model::names::CLUSTER_LABEL;
use serde_json::{Value, json};

use crate::layout::{Gap, text};

const MACHINE_ZONE: &str = "/metadata/labels/machine.openshift.io~1zone";
const MACHINE_REGION: &str = "/metadata/labels/machine.openshift.io~1region";
const NODE_ZONE: &str = "/metadata/labels/topology.kubernetes.io~1zone";

/// What the Machines and Nodes say of the masked values.
#[derive(Default)]
pub struct Clues {
    cluster_ids: BTreeSet<String>,
    zones: BTreeSet<String>,
    /// By the Node's name.
    provider_ids: HashMap<String, String>,
    /// The UID and the time of creation, by the Machine's name.
    machines: HashMap<String, (String, Option<Timestamp>)>,
    is_aws: bool,
}

impl Clues {
    pub fn new(machines: impl Iterator<Item = Value>, nodes: impl Iterator<Item = Value>) -> Self {
        let mut clues = Self::default();
        let owned = |object: &Value, pointer| text(object, pointer).map(str::to_owned);
        for machine in machines {
            let label = machine.pointer("/metadata/labels").and_then(|it| it.get(CLUSTER_LABEL));
            clues.cluster_ids.extend(label.and_then(Value::as_str).map(str::to_owned));
            clues.zones.extend(owned(&machine, MACHINE_ZONE));
            clues.is_aws |= machine.pointer("/spec/providerSpec/value/placement/region").is_some();
            let uid = owned(&machine, "/metadata/uid").unwrap_or_default();
            let created = time(&machine, "/metadata/creationTimestamp");
            clues.machines.extend(owned(&machine, "/metadata/name").map(|it| (it, (uid, created))));
        }
        for node in nodes {
            clues.zones.extend(owned(&node, NODE_ZONE));
            let id = owned(&node, "/metadata/name").zip(owned(&node, "/spec/providerID"));
            clues.provider_ids.extend(id);
        }
        clues
    }

    pub fn is_aws(&self) -> bool {
        self.is_aws
    }

    pub fn restore(&self, resource: &str, index: usize, mut object: Value) -> Result<Value, Gap> {
        match resource {
            "infrastructures" => {
                unmask(&mut object, "/status/infrastructureName", self.cluster_ids.iter().cloned());
                self.unmask_region(&mut object, "/status/platformStatus/aws/region");
            }
            "machines" => {
                let ids = self.provider_ids_of(&object);
                unmask(&mut object, "/spec/providerID", ids);
                self.unmask_region(&mut object, MACHINE_REGION);
                self.unmask_placement(&mut object, "/spec")?;
            }
            "machinesets" => self.unmask_placement(&mut object, "/spec/template/spec")?,
            "controlplanemachinesets" if object.pointer("/spec/template/machineType").is_none() => {
                return Err("Insights removes the template of a ControlPlaneMachineSet".to_owned());
            }
            "events" => return Ok(self.event(index, &object)),
            "certificatesigningrequests" => return Ok(certificate_request(&object)),
            _ => {}
        }
        Ok(object)
    }

    fn provider_ids_of(&self, machine: &Value) -> Vec<String> {
        let on_aws = text(machine, MACHINE_ZONE)
            .zip(text(machine, "/status/providerStatus/instanceId"))
            .map(|(zone, id)| format!("aws:///{zone}/{id}"));
        let on_openstack = text(machine, "/metadata/annotations/openstack-resourceId")
            .map(|id| format!("openstack:///{id}"));
        let of_node =
            text(machine, "/status/nodeRef/name").and_then(|it| self.provider_ids.get(it));
        on_aws.or(on_openstack).into_iter().chain(of_node.cloned()).collect()
    }

    /// The name of an AWS zone begins with its region's, which ends in a digit.
    fn unmask_region(&self, object: &mut Value, pointer: &str) -> bool {
        let length = text(object, pointer).map_or(0, str::len);
        let regions = self.zones.iter().filter_map(|zone| zone.get(..length));
        let regions = regions.filter(|region| region.ends_with(|c: char| c.is_ascii_digit()));
        unmask(object, pointer, regions.map(str::to_owned))
    }

    /// Nothing else says which zone a spec asks for, and the field is optional.
    fn unmask_placement(&self, object: &mut Value, spec: &str) -> Result<(), Gap> {
        let placement = format!("{spec}/providerSpec/value/placement");
        unmask(object, &format!("{placement}/availabilityZone"), []);
        if self.unmask_region(object, &format!("{placement}/region")) {
            return Ok(());
        }
        Err("Insights masks each spec's region, and no Machine or Node names a zone".to_owned())
    }

    /// A provider's message names its Machine. An Event from before the Machine is a namesake's.
    fn event(&self, index: usize, compacted: &Value) -> Value {
        let field = |key| compacted.get(key).cloned().unwrap_or_default();
        let at = time(compacted, "/lastTimestamp");
        let mut words = text(compacted, "/message")
            .unwrap_or_default()
            .split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '.'));
        let named = words.find_map(|word| self.machines.get_key_value(word.trim_end_matches('.')));
        let about = named.filter(|(_, (_, created))| at >= *created).map(|(name, (uid, _))| {
            json!({"kind": "Machine", "namespace": field("namespace"), "name": name, "uid": uid})
        });
        json!({
            "metadata": {"name": format!("insights-{index}"), "namespace": field("namespace")},
            "involvedObject": about.unwrap_or_else(|| json!({})),
            "lastTimestamp": at,
            "type": field("type"),
            "reason": field("reason"),
            "message": field("message"),
        })
    }
}

/// The signer is left out, but a kubelet's requests are known by their users.
fn certificate_request(features: &Value) -> Value {
    let field = |pointer| features.pointer(pointer).cloned().unwrap_or_default();
    let user = text(features, "/Spec/Username").unwrap_or_default();
    let is_serving =
        field("/Spec/Usages").as_array().is_some_and(|it| it.contains(&json!("server auth")));
    let signer = match user.starts_with("system:node:") || user.ends_with(":node-bootstrapper") {
        true if is_serving => "kubernetes.io/kubelet-serving",
        true => "kubernetes.io/kube-apiserver-client-kubelet",
        false => "",
    };
    json!({
        "metadata": field("/ObjectMeta"),
        "spec": {
            "request": "",
            "signerName": signer,
            "username": user,
            "groups": field("/Spec/Groups"),
            "usages": field("/Spec/Usages"),
        },
        "status": {"conditions": field("/Status/Conditions")},
    })
}

fn time(object: &Value, pointer: &str) -> Option<Timestamp> {
    text(object, pointer)?.parse().ok()
}

/// Puts the one candidate that fits in place of a mask. False if it had to remove the mask.
fn unmask(object: &mut Value, pointer: &str, candidates: impl IntoIterator<Item = String>) -> bool {
    // The mask of a URL or of a cluster's id keeps the punctuation.
    let is_mask = |text: &&str| text.bytes().all(|byte| b"x.-/:".contains(&byte));
    let Some(mask) = text(object, pointer).filter(is_mask) else { return true };
    let fits = |candidate: &String| {
        candidate.len() == mask.len()
            && candidate
                .bytes()
                .zip(mask.bytes())
                .all(|(own, masked)| masked == b'x' || masked == own)
    };
    let mut fitting = BTreeSet::from_iter(candidates.into_iter().filter(fits));
    let value = fitting.pop_first().filter(|_| fitting.is_empty());
    let is_restored = value.is_some();
    let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
    if let Some(parent) = object.pointer_mut(parent).and_then(Value::as_object_mut) {
        let key = key.replace("~1", "/");
        parent.remove(&key);
        parent.extend(value.map(|value| (key, value.into())));
    }
    is_restored
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "aws:///eu-west-1b/i-0123";

    fn machine() -> Value {
        let labels = json!({"machine.openshift.io/zone": "eu-west-1b", CLUSTER_LABEL: "lab-7xq"});
        let placement = json!({"region": "xxxxxxxxx", "availabilityZone": "xxxxxxxxxx"});
        json!({
            "metadata": {"name": "w-1", "uid": "u", "labels": labels, "creationTimestamp": "2024-05-01T10:00:00Z"},
            "spec": {"providerID": "x".repeat(ID.len()), "providerSpec": {"value": {"placement": placement}}},
            "status": {"providerStatus": {"instanceId": "i-0123"}},
        })
    }

    fn clues() -> Clues {
        Clues::new([machine()].into_iter(), [].into_iter())
    }

    #[test]
    fn masked_values_come_from_elsewhere_in_the_archive() {
        let spec = &clues().restore("machines", 0, machine()).unwrap()["spec"];
        assert_eq!(spec["providerID"], ID);
        assert_eq!(spec["providerSpec"]["value"]["placement"], json!({"region": "eu-west-1"}));
        for (mask, name) in [("xxx-xxx", json!("lab-7xq")), ("xxxx-xx", Value::Null)] {
            let masked = json!({"status": {"infrastructureName": mask}});
            let restored = clues().restore("infrastructures", 0, masked).unwrap();
            assert_eq!(restored["status"]["infrastructureName"], name);
        }
    }

    #[test]
    fn a_spec_whose_region_is_lost_is_not_judged() {
        let gap = Clues::default().restore("machines", 0, machine()).unwrap_err();
        assert!(gap.contains("masks each spec's region"));
    }

    #[test]
    fn an_event_is_about_the_machine_that_it_names_and_follows() {
        let cases = [
            ("w-1: reconciler failed", "2024-05-01T12:00:01+02:00", json!("u")),
            ("w-1: reconciler failed", "2024-05-01T11:59:59+02:00", Value::Null),
            ("w-10: reconciler failed", "2024-05-01T12:00:01+02:00", Value::Null),
        ];
        for (message, at, uid) in cases {
            let event = clues().event(0, &json!({"message": message, "lastTimestamp": at}));
            assert_eq!(event["involvedObject"]["uid"], uid, "{message} at {at}");
        }
    }
}
