//! How an instance is marked as a Machine's, and recognised again.

use std::cmp::Reverse;

use aws_sdk_ec2::types::{self as sdk, InstanceStateName};
use jiff::Timestamp;
use machineguard_model::aws::{CLUSTER_TAG_PREFIX, Tags};
use machineguard_model::machine_api::aws::Spec;
use machineguard_model::{ClusterInfo, Object};

use super::instance::is_in;
use crate::queries::records;

const MAX_TOKEN_LENGTH: usize = 64;
const UID_LENGTH: usize = 36;

pub(super) struct Owner<'a> {
    machine: &'a Object,
    /// The key of the cluster's tag, unless the Machine names no cluster.
    pub cluster_key: Option<String>,
    /// `<uid>_<namespace>`. EC2 launches once for a token, and shows it on the instance. The
    /// namespace tells apart Machines whose tags are the same.
    pub client_token: String,
}

impl<'a> Owner<'a> {
    pub fn of(machine: &'a Object) -> Self {
        let cluster = machine.cluster_label().filter(|cluster| !cluster.is_empty());
        let (uid, namespace) = (&machine.metadata.uid, &machine.metadata.namespace);
        let token = match machine.spent_launch_tokens() {
            0 => format!("{uid}_{namespace}"),
            // In place of the UID's end, so that the namespace stays where it is.
            spent => format!("{uid:.width$}r{spent:02x}_{namespace}", width = UID_LENGTH - 3),
        };
        Self {
            machine,
            cluster_key: cluster.map(|cluster| format!("{CLUSTER_TAG_PREFIX}{cluster}")),
            client_token: token.chars().take(MAX_TOKEN_LENGTH).collect(),
        }
    }

    /// Every tag that the instance should have.
    pub fn tags(&self, spec: &Spec, cluster: &ClusterInfo) -> Tags {
        let cluster_id = self.machine.cluster_label().filter(|id| !id.is_empty());
        spec.instance_tags(&self.machine.metadata.name, cluster_id, cluster)
    }

    /// The Machine's own: the recorded one, then in the stock provider's order of preference.
    pub fn select(&self, mut candidates: Vec<sdk::Instance>) -> Vec<sdk::Instance> {
        candidates.retain(|instance| self.owns(instance));
        candidates.sort_by_key(|instance| {
            (
                instance.instance_id() != self.machine.instance_id(),
                !is_in(instance, &InstanceStateName::Running),
                is_in(instance, &InstanceStateName::Terminated),
                is_in(instance, &InstanceStateName::ShuttingDown),
                Reverse(instance.launch_time),
            )
        });
        candidates
    }

    pub fn owns(&self, instance: &sdk::Instance) -> bool {
        let Some(id) = instance.instance_id().filter(|id| !id.is_empty()) else { return false };
        let token = instance.client_token().unwrap_or_default();
        // Only a controller writes the status, whereas a providerID may be copied with a manifest.
        if id == self.machine.machine_api().status.provider_status.instance_id
            || token == self.client_token
        {
            return true;
        }
        let tags = records::tags(instance.tags.clone());
        let name = &self.machine.metadata.name;
        let named = !name.is_empty() && tags.get("Name") == Some(name);
        let is_owned = |key: &String| tags.get(key).is_some_and(|value| value == "owned");
        let in_cluster = self.cluster_key.as_ref().map(is_owned);
        let elsewhere = namespace_in(token)
            .is_some_and(|namespace| Some(namespace) != namespace_in(&self.client_token));
        if !named || elsewhere {
            return false;
        }
        if Some(id) == self.machine.instance_id() {
            return in_cluster != Some(false);
        }
        in_cluster == Some(true) && !self.is_remains_of_a_namesake(instance)
    }

    /// EC2 goes on listing the terminated instance of an earlier Machine of this name.
    fn is_remains_of_a_namesake(&self, instance: &sdk::Instance) -> bool {
        let created = self.machine.metadata.creation_timestamp.parse::<Timestamp>().ok();
        let launched_before = (instance.launch_time.zip(created))
            .is_some_and(|(launched, created)| launched.secs() < created.as_second());
        let for_another_uid = instance.client_token().and_then(namespace_in).is_some();
        is_in(instance, &InstanceStateName::Terminated) && (launched_before || for_another_uid)
    }
}

/// Of a token of our making.
fn namespace_in(token: &str) -> Option<&str> {
    token.get(UID_LENGTH..)?.strip_prefix('_')
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::primitives::DateTime;
    use machineguard_model::names::CLUSTER_LABEL;
    use serde_json::json;

    use super::super::fixtures::{UID, machine};
    use super::super::request::sdk_tags;
    use super::*;

    const OURS: &[(&str, &str)] = &[("Name", "worker"), ("kubernetes.io/cluster/demo", "owned")];
    const OTHER_UID: &str = "11111111-2222-3333-4444-555555555555";

    fn instance(id: &str, state: &str, tags: &[(&str, &str)]) -> sdk::Instance {
        let tags = tags.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        sdk::Instance::builder()
            .instance_id(id)
            .state(sdk::InstanceState::builder().name(state.into()).build())
            .set_tags(Some(sdk_tags(&tags)))
            .build()
    }

    fn with_token(mut instance: sdk::Instance, token: String) -> sdk::Instance {
        instance.client_token = Some(token);
        instance
    }

    fn launched(mut instance: sdk::Instance, time: &str) -> sdk::Instance {
        let time: Timestamp = time.parse().unwrap();
        instance.launch_time = Some(DateTime::from_secs(time.as_second()));
        instance
    }

    fn selected(machine: &Object, candidates: &[sdk::Instance]) -> Vec<String> {
        let own = Owner::of(machine).select(candidates.to_vec());
        own.into_iter().filter_map(|instance| instance.instance_id).collect()
    }

    #[test]
    fn both_tags_must_match_exactly() {
        let candidates = [
            instance("ours", "running", OURS),
            instance("no-cluster", "running", &OURS[..1]),
            instance("longer-name", "running", &[("Name", "worker-2"), OURS[1]]),
            instance("sibling", "running", &[OURS[0], ("kubernetes.io/cluster/demo-2", "owned")]),
            instance("shared", "running", &[OURS[0], ("kubernetes.io/cluster/demo", "shared")]),
        ];
        assert_eq!(selected(&machine(|_| ()), &candidates), ["ours"]);
    }

    #[test]
    fn an_empty_label_or_name_matches_nothing() {
        let candidates = [
            instance("ours", "running", OURS),
            instance("empty-cluster", "running", &[OURS[0], ("kubernetes.io/cluster/", "owned")]),
            instance("empty-name", "running", &[("Name", ""), OURS[1]]),
        ];
        let unlabelled = machine(|raw| raw["metadata"]["labels"][CLUSTER_LABEL] = "".into());
        assert!(selected(&unlabelled, &candidates).is_empty());
        let unnamed = machine(|raw| raw["metadata"]["name"] = "".into());
        assert!(selected(&unnamed, &candidates).is_empty());
    }

    #[test]
    fn the_status_or_the_token_proves_ownership_but_a_provider_id_alone_does_not() {
        let untagged = [instance("i-1", "running", &[("Name", "another")])];
        let recorded =
            machine(|raw| raw["status"] = json!({"providerStatus": {"instanceId": "i-1"}}));
        assert_eq!(selected(&recorded, &untagged), ["i-1"]);
        let copied = machine(|raw| raw["spec"]["providerID"] = "aws:///zone/i-1".into());
        assert!(selected(&copied, &untagged).is_empty());
        assert!(selected(&copied, &[instance("i-1", "running", &OURS[..1])]).is_empty());
        let ours = with_token(instance("i-2", "running", &[]), format!("{UID}_machines"));
        assert_eq!(selected(&copied, &[ours]), ["i-2"]);
    }

    #[test]
    fn a_namesake_s_instance_is_left_out() {
        let by = |id, state, namespace| {
            with_token(instance(id, state, OURS), format!("{OTHER_UID}_{namespace}"))
        };
        let candidates = [
            by("other-namespace", "running", "elsewhere"),
            by("predecessor", "terminated", "machines"),
            launched(instance("older", "terminated", OURS), "2024-05-01T11:00:00Z"),
            launched(instance("died", "terminated", OURS), "2024-05-01T12:00:05Z"),
            by("restored", "running", "machines"),
        ];
        assert_eq!(selected(&machine(|_| ()), &candidates), ["restored", "died"]);
    }

    #[test]
    fn the_recorded_instance_comes_first_and_then_the_newest_running() {
        let candidates = [
            instance("ending", "shutting-down", OURS),
            instance("stopped", "stopped", OURS),
            launched(instance("old", "running", OURS), "2024-05-01T12:01:00Z"),
            launched(instance("new", "running", OURS), "2024-05-01T12:02:00Z"),
            instance("i-1", "terminated", OURS),
        ];
        let recorded = machine(|raw| raw["spec"]["providerID"] = "aws:///zone/i-1".into());
        assert_eq!(selected(&recorded, &candidates), ["i-1", "new", "old", "stopped", "ending"]);
    }

    #[test]
    fn a_later_token_differs_and_still_knows_the_first_ones_instance() {
        let spent = json!({machineguard_model::names::SPENT_TOKENS_ANNOTATION: "1"});
        let machine = machine(|raw| raw["metadata"]["annotations"] = spent);
        assert_eq!(Owner::of(&machine).client_token, format!("{}r01_machines", &UID[..33]));
        let first = with_token(instance("i-1", "running", OURS), format!("{UID}_machines"));
        assert_eq!(selected(&machine, &[first]), ["i-1"]);
    }

    #[test]
    fn the_token_fits_whatever_the_namespace() {
        let machine = machine(|raw| raw["metadata"]["namespace"] = "n".repeat(63).into());
        assert_eq!(Owner::of(&machine).client_token, format!("{UID}_{}", "n".repeat(27)));
    }
}
