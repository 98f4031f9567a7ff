//! What a Machine's deletion waits for, in the order of Cluster API's steps. Pure.

use machineguard_model::Object;
use machineguard_model::text::listed;

use super::shared::described;
use super::{Diagnosis, conditions};

const HOOKS: [&str; 2] = [
    "pre-drain.delete.hook.machine.cluster.x-k8s.io",
    "pre-terminate.delete.hook.machine.cluster.x-k8s.io",
];
/// The control plane's own, which it removes once the member has left etcd.
const CONTROL_PLANE_HOOK: &str = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup";
/// The cause, its reason in v1beta2's `Deleting`, its condition in v1beta1, and its message.
const STEPS: [(&str, &str, &str, &str); 2] = [
    ("draining", "DrainingNode", "DrainingSucceeded", "The Machine's Node is still being drained."),
    (
        "volumes-attached",
        "WaitingForVolumeDetach",
        "VolumeDetachSucceeded",
        "The Machine waits for its Node's volumes to detach.",
    ),
];

impl Diagnosis<'_> {
    pub(super) fn deletion(&mut self) {
        let machine = self.object;
        let deleting = conditions::with_status(machine, &["Deleting"], "True");
        let [before_drain, before_end] = HOOKS.map(|prefix| {
            let keys = machine.metadata.annotations.keys();
            Vec::from_iter(keys.filter(|key| key.starts_with(prefix)))
        });
        let step = STEPS.into_iter().find_map(|(id, reason, condition, message)| {
            let mut evidence = deleting.clone();
            evidence.retain(|it| it.text.starts_with(reason));
            evidence.extend(conditions::with_status(machine, &[condition], "False"));
            (!evidence.is_empty()).then_some((id, message, evidence))
        });
        match step.filter(|_| before_drain.is_empty()) {
            Some((id, message, evidence)) => self.add(id, message, machine, evidence),
            None => self.hooks(if before_drain.is_empty() { &before_end } else { &before_drain }),
        }
        for holder in [Some(machine), self.related.infrastructure].into_iter().flatten() {
            self.finalizers(holder);
        }
    }

    fn hooks(&mut self, hooks: &[&String]) {
        let evidence = conditions::with_status(self.object, &["Deleting"], "True");
        match hooks {
            [] => {}
            [hook] if *hook == CONTROL_PLANE_HOOK => {
                let message =
                    "The Machine waits for its KubeadmControlPlane to remove its member from etcd.";
                self.add("controller", message, self.object, evidence);
            }
            _ => {
                let message = format!(
                    "The deletion waits until its owner removes the annotation {}.",
                    listed(hooks)
                );
                self.add("hook", &message, self.object, evidence);
            }
        }
    }

    /// Those of other controllers than Cluster API's.
    pub(super) fn finalizers(&mut self, holder: &Object) {
        let is_own = |it: &str| {
            it == "foregroundDeletion"
                || it.contains("cluster.x-k8s.io")
                || it.starts_with("hypershift.openshift.io/")
        };
        let others = Vec::from_iter(holder.metadata.finalizers.iter().filter(|it| !is_own(it)));
        if holder.is_deleting() && !others.is_empty() {
            let message = format!(
                "{} stays until its owner removes the finalizer {}.",
                described(holder),
                listed(others)
            );
            self.add("finalizer", &message, holder, Vec::new());
        }
    }
}
