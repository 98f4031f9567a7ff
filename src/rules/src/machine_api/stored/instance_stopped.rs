use machineguard_model::instance::Status;

use crate::machine_api::prelude::*;
use crate::shell_word;

pub static RULE: Rule = Rule {
    id: "instance-stopped",
    action: Action::Deny,
    what: "A stored Machine's instance is stopped, paused, suspended, shelved or in rescue mode. \
        No request is denied for this.",
    why: "The Machine's phase stays `Running` while its Node is down, and no controller starts \
        the instance. A reboot, a migration or a resize is not reported.",
    remedy: "Start the instance.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::StoredMachine,
        bad: "metadata: {annotations: {machine.openshift.io/instance-state: SHUTOFF}}",
        field: "spec.providerID",
        good: "metadata: {annotations: {machine.openshift.io/instance-state: MIGRATING}}",
    },
    check: Check::Instance,
};

pub(super) fn remedy(machine: &Object, id: &str, status: &Status) -> String {
    let id = shell_word(id);
    let verb = match status.word.as_str() {
        "stopping" | "stopped" => {
            let region = machine.launches.first().map_or("", |it| &it.account.scope);
            let region = shell_word(region);
            return format!(
                "Start it: aws ec2 start-instances --region {region} --instance-ids {id}"
            );
        }
        "PAUSED" => "unpause",
        "SUSPENDED" => "resume",
        "SHELVED" | "SHELVED_OFFLOADED" => "unshelve",
        "RESCUE" => "unrescue",
        _ => "start",
    };
    format!("Start it: openstack server {verb} {id}")
}
