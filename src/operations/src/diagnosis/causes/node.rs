//! The causes that lie between an instance that runs and a Ready Node.

use machineguard_model::Platform;
use machineguard_model::text::{listed, quoted};
use machineguard_rules::shell_word;

use super::Diagnosis;
use crate::diagnosis::nodes::{Link, NodeRecord};
use crate::diagnosis::{Cause, Evidence, Stage};
use crate::instances::State;

const NOT_LINKED: &str = "node-not-linked";

impl<'a> Diagnosis<'a> {
    pub(super) fn node(&mut self) {
        if !self.may_have_kubelet() {
            return;
        }
        let lacks_certificate = self.certificate_requests();
        let cause = match self.link() {
            Some(Link::Linked(_)) if !lacks_certificate => self.not_ready(),
            Some(Link::Gone(name)) if !lacks_certificate => Some(self.gone(name)),
            Some(Link::Unlinked(nodes)) => Some(self.unlinked(nodes)),
            Some(Link::Namesake(node)) => Some(self.namesake(node)),
            Some(Link::Linked(_) | Link::Gone(_) | Link::NotJoined) | None => None,
        };
        self.causes.extend(cause);
    }

    /// Whether a kubelet should be running, and has no Ready Node to show for it.
    pub(super) fn awaits_kubelet(&self) -> bool {
        let is_ready = |node: &NodeRecord| node.unready.is_none();
        self.may_have_kubelet()
            && match self.link() {
                Some(Link::Linked(node)) => !is_ready(node),
                Some(Link::Unlinked(nodes)) => !nodes.iter().any(is_ready),
                Some(_) => true,
                None => self.stage.is_some(),
            }
    }

    /// The name and the condition of the Machine's Node, if that is not Ready.
    pub(super) fn unready_node(&self) -> Option<(&'a str, &'a Evidence)> {
        let Link::Linked(node) = self.link()? else { return None };
        Some((&node.name, node.unready.as_ref()?))
    }

    pub(super) fn no_node(&self) -> Cause {
        let id = self.machine.instance_id().unwrap_or_default();
        let instance = match self.state() {
            Some(State::Starting) => "is still starting, and",
            Some(_) => "runs, but",
            None => "was launched, but",
        };
        let node = match (self.link(), &self.observed.requests) {
            (Some(_), Some(requests)) if requests.gap.is_none() => {
                "no Node has joined, and no request for its certificate waits"
            }
            (Some(_), _) => "no Node has joined",
            (None, _) => "the Machine has no Node",
        };
        let next = match self.machine.launches.first().map(|launch| &launch.account) {
            Some(account) if account.platform == Platform::Aws => {
                let (region, id) = (shell_word(&account.scope), shell_word(id));
                format!(
                    "aws ec2 get-console-output --output text --region {region} --instance-id {id}"
                )
            }
            Some(_) => format!("openstack console log show {}", shell_word(id)),
            None => self.kubectl.command("describe", self.machine),
        };
        let id = quoted(id);
        Cause::new(
            "no-node",
            format!("Instance {id} {instance} {node}. Read the instance's console."),
        )
        .shared_as("", "Instances were launched, but their Machines have no Node.")
        .then(next)
    }

    fn link(&self) -> Option<&'a Link> {
        self.observed.link.as_ref()?.as_ref().ok()
    }

    fn may_have_kubelet(&self) -> bool {
        self.stage != Some(Stage::Failed)
            && matches!(self.state(), None | Some(State::Starting | State::Running))
    }

    /// Whether one of them explains why there is no Ready Node.
    fn certificate_requests(&mut self) -> bool {
        let (awaits_kubelet, mut explains) = (self.awaits_kubelet(), false);
        for request in self.observed.requests.iter().flat_map(|it| &it.found) {
            let holds_it = awaits_kubelet && request.is_for_client();
            // A Ready Node renews its certificates, and the approver takes a moment.
            if holds_it || self.stage.is_some() || request.is_overdue(self.now) {
                let mut cause = request.cause(self.kubectl);
                let unready = self.unready_node().filter(|_| holds_it);
                cause.evidence.extend(unready.map(|(_, why)| why.clone()));
                explains |= holds_it;
                self.add(cause);
            }
        }
        explains
    }

    fn not_ready(&self) -> Option<Cause> {
        let (name, why) = self.unready_node()?;
        let instance = if self.state().is_some() { ", though its instance runs" } else { "" };
        let cause = Cause::new("node-not-ready", format!("Node {name} is not Ready{instance}."))
            .shared_as("", "Nodes are not Ready.")
            .then(self.kubectl.line(&["describe", "node", name]));
        Some(Cause { evidence: vec![why.clone()], ..cause })
    }

    fn gone(&self, name: &str) -> Cause {
        let message = format!(
            "Node {name} no longer exists. A kubelet registers its Node only when it starts, so reboot the instance, or replace the Machine."
        );
        Cause::new("node-gone", message)
            .shared_as("", "Machines' Nodes no longer exist.")
            .then(self.kubectl.command("describe", self.machine))
    }

    fn unlinked(&self, nodes: &[NodeRecord]) -> Cause {
        let names = listed(nodes.iter().map(|node| &node.name));
        let cause = if nodes.len() > 1 {
            let message = format!(
                "Nodes {names} all match this Machine, which can have only one. Delete those that are left from earlier instances."
            );
            Cause::new(NOT_LINKED, message).then(self.kubectl.line(&["get", "nodes", "-o", "wide"]))
        } else {
            let message = format!(
                "Node {names} has joined, but the nodelink controller has not linked it to this Machine. Check that the controller runs, and read its log."
            );
            Cause::new(NOT_LINKED, message)
                .shared_as(
                    "",
                    "Nodes have joined, but the nodelink controller has not linked them.",
                )
                .then(self.log_of("nodelink-controller"))
        };
        Cause { evidence: nodes.iter().map(identity).collect(), ..cause }
    }

    fn namesake(&self, node: &NodeRecord) -> Cause {
        let name = &node.name;
        let advice = if node.provider_id.is_empty() {
            "Check that the cloud controller manager runs, since it gives a Node its providerID."
        } else {
            "Delete a Node that is left from an earlier instance: no new kubelet is approved under its name."
        };
        let message = format!(
            "Node {name} has this Machine's name, but neither its providerID nor its internal IP, so the nodelink controller cannot link them. {advice}"
        );
        let summary = format!("Nodes have their Machines' names, but do not match them. {advice}");
        let cause = Cause::new(NOT_LINKED, message)
            .shared_as(advice, summary)
            .then(self.kubectl.line(&["describe", "node", name]));
        Cause { evidence: vec![identity(node)], ..cause }
    }
}

fn identity(node: &NodeRecord) -> Evidence {
    let state = if node.unready.is_none() { "Ready" } else { "not Ready" };
    let text = format!("{state}, with providerID {}", quoted(&node.provider_id));
    Evidence::new(&format!("Node {}", node.name), &text)
}
