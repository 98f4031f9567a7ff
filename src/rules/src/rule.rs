//! What a rule is made of.

use machineguard_model::{Action, Family, Finding, Launch, Object, Platform, aws, openstack};
use machineguard_model::{cluster_api, machine_api};

use crate::{Checked, ObjectContext, PlanContext};

pub struct Rule {
    /// Stable, and named for the fault.
    pub id: &'static str,
    pub action: Action,
    pub what: &'static str,
    pub why: &'static str,
    pub remedy: &'static str,
    pub example: Example,
    pub check: Check,
}

impl Rule {
    /// Whether it may have a finding about an object of that family.
    pub fn applies_to(&self, family: Family) -> bool {
        match self.check {
            Check::AnyObject(_) => family != Family::MachineApi || !crate::concerns_links(self.id),
            Check::Object(_)
            | Check::Launch(_)
            | Check::AwsSpec(_)
            | Check::OpenStackSpec(_)
            | Check::DryRun(_) => family == Family::MachineApi,
            _ => true,
        }
    }

    /// The cloud whose specs it judges, if it is only one's.
    pub(crate) fn platform(&self) -> Option<Platform> {
        match self.check {
            Check::AwsSpec(_) | Check::AwsSpecs(..) | Check::Aws(_) | Check::DryRun(_) => {
                Some(Platform::Aws)
            }
            Check::OpenStackSpec(_) | Check::OpenStack(_) => Some(Platform::OpenStack),
            _ => None,
        }
    }

    /// A finding with this rule's default action and remedy.
    pub(crate) fn finding(&self, field: &str, value: &str, message: String) -> Finding {
        Finding {
            rule: self.id.into(),
            action: self.action,
            field: field.to_owned(),
            value: value.to_owned(),
            message,
            remedy: self.remedy.into(),
            source: None,
        }
    }
}

/// What a rule is run on, which also decides how it names fields.
#[derive(Clone, Copy)]
pub enum Check {
    /// Once per object of any family. Fields are full paths.
    AnyObject(fn(&Object, &mut ObjectContext<'_>) -> Checked),
    /// The same, for the Machine API's alone.
    Object(fn(&Object, &mut ObjectContext<'_>) -> Checked),
    /// Once per providerSpec of any supported cloud. Here and below, fields are paths in that spec.
    Launch(fn(&Launch, &mut ObjectContext<'_>) -> Checked),
    /// The same, for the launches of every family.
    AnyLaunch(fn(&Launch, &mut ObjectContext<'_>) -> Checked),
    AwsSpec(fn(&machine_api::aws::Spec, &mut ObjectContext<'_>) -> Checked),
    /// For a fault in how either provider's spec is written: the Machine API's, and CAPA's.
    AwsSpecs(
        fn(&machine_api::aws::Spec, &mut ObjectContext<'_>) -> Checked,
        fn(&cluster_api::aws::Spec, &mut ObjectContext<'_>),
    ),
    OpenStackSpec(fn(&machine_api::openstack::Spec, &mut ObjectContext<'_>) -> Checked),
    Aws(fn(&aws::Plan, &mut PlanContext<'_>) -> Checked),
    OpenStack(fn(&openstack::Plan, &mut PlanContext<'_>) -> Checked),
    /// As `AwsSpec`, but run only by [`crate::dry_run`], and so by no review. It never denies.
    DryRun(fn(&machine_api::aws::Spec, &mut ObjectContext<'_>) -> Checked),
    /// Reported for what other rules could not decide.
    Engine,
    /// Reported only of files, by [`crate::manifest`].
    Manifest,
    /// Reported only of stored Machines, by [`crate::stored`].
    Instance,
}

/// Shown in the manual and run by the tests. `bad` and `good` are YAML merge patches on a valid
/// object, judged against the demo inventory.
pub struct Example {
    pub platform: Platform,
    pub scenario: Scenario,
    pub bad: &'static str,
    /// Where `bad` is reported, relative to what the scenario patches.
    pub field: &'static str,
    pub good: &'static str,
}

/// What most examples patch.
impl Example {
    pub(crate) const NEW_AWS_SPEC: Self =
        Self { platform: Platform::Aws, scenario: Scenario::NewSpec, bad: "", field: "", good: "" };
    pub(crate) const NEW_OPENSTACK_SPEC: Self =
        Self { platform: Platform::OpenStack, ..Self::NEW_AWS_SPEC };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scenario {
    NewSpec,
    /// As `NewSpec`, on OpenShift 4.9.
    OldClusterNewSpec,
    NewSpecWithImdsV2Enforced,
    /// Outside admission.
    StoredSpec,
    NewMachineSet,
    NewMachine,
    /// Beside a running master and a worker, neither of which has an owner.
    NewMachineSetBesideMachines,
    NewMachineBesideMachines,
    /// Beside a stored set `worker-b`.
    NewMachineSetBesideSet,
    MachineSetFile,
    /// After a file that has the set `worker-b`.
    SecondMachineSetFile,
    /// Beside a file that has the set `worker-b`.
    AutoscalerFile,
    ControlPlaneSetFileEdit,
    SpecEdit,
    MachineSetEdit,
    /// Of a MachineSet with two replicas, with the cloud answering 503.
    ScaleInOutage,
    /// Of a MachineSet with two replicas, with the permissions of the stock credentials.
    ScaleWithStockCredentials,
    LiveMasterSpecEdit,
    LiveWorkerSpecEdit,
    /// As `LiveWorkerSpecEdit`, on OpenShift 4.9.
    OldClusterSpecEdit,
    LiveMachineEdit,
    DeletingMachineEdit,
    MachineDeletion,
    /// Of a stored MachineSet, where a policy refuses optional metadata tokens.
    DryRun,
    /// Judged by what its controller noted, as when the cloud is not asked.
    StoredMachine,
    /// Beside its Cluster, the template `worker`, and a Cluster `foreign` with a closed identity.
    NewMachineDeployment,
    /// Of a MachineDeployment in a provisioned cluster.
    NewMachineTemplate,
    /// Beside its HostedCluster.
    NewNodePool,
}

impl Scenario {
    pub fn describe(self) -> &'static str {
        match self {
            Self::NewSpec => "In the providerSpec of a new MachineSet",
            Self::NewSpecWithImdsV2Enforced => {
                "In the providerSpec of a new MachineSet, in an account that enforces IMDSv2"
            }
            Self::StoredSpec => "In the providerSpec of a MachineSet that is checked or audited",
            Self::NewMachineSet => "In a new MachineSet",
            Self::NewMachine => "In a new Machine",
            Self::OldClusterNewSpec => "In the providerSpec of a new MachineSet, on OpenShift 4.9",
            Self::NewMachineSetBesideMachines => {
                "In a new MachineSet, beside a master and a worker that have no owner"
            }
            Self::NewMachineBesideMachines => {
                "In a new Machine, beside a master whose instance is `i-0aaaaaaaaaaaaaaaa`"
            }
            Self::NewMachineSetBesideSet => "In a new MachineSet, beside the set `worker-b`",
            Self::MachineSetFile => "In the file of a new MachineSet",
            Self::SecondMachineSetFile => {
                "In the file of a MachineSet, beside a file with the set `worker-b`"
            }
            Self::AutoscalerFile => {
                "In the file of a MachineAutoscaler, beside a file with the set `worker-b`"
            }
            Self::ControlPlaneSetFileEdit => "In the file of a stored ControlPlaneMachineSet",
            Self::SpecEdit => "As an edit of a MachineSet's providerSpec",
            Self::MachineSetEdit => "As an edit of a MachineSet",
            Self::ScaleInOutage => "Scaling a MachineSet of two, while the cloud is down",
            Self::ScaleWithStockCredentials => {
                "Scaling a MachineSet of two, with the stock credentials"
            }
            Self::LiveMasterSpecEdit => {
                "As an edit of a running control-plane Machine's providerSpec"
            }
            Self::LiveWorkerSpecEdit => "As an edit of a running worker's providerSpec",
            Self::OldClusterSpecEdit => {
                "As an edit of a running worker's providerSpec, on OpenShift 4.9"
            }
            Self::LiveMachineEdit => "As an edit of a running Machine",
            Self::DeletingMachineEdit => "As an edit of a Machine that is being deleted",
            Self::MachineDeletion => "In the providerSpec of a Machine that a user deletes",
            Self::DryRun => {
                "In the providerSpec of a MachineSet, where the organization demands metadata tokens"
            }
            Self::StoredMachine => "In a gathered Machine, for which the cloud cannot be asked",
            Self::NewMachineDeployment => {
                "In a new MachineDeployment, beside its Cluster and the template `worker`"
            }
            Self::NewMachineTemplate => "In the spec of a template that a MachineDeployment uses",
            Self::NewNodePool => "In a new NodePool",
        }
    }
}
