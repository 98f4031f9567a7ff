//! What an operator can set about verdicts.

use machineguard_model::cluster_api::Body;
use machineguard_model::facts::Fact;
use machineguard_model::tenancy::{DEFAULT_CAPA_NAMESPACE, OPENSHIFT_NAMESPACE};
use machineguard_model::{Family, Kind, Object, ObjectName, names};

use crate::ClusterView;
use crate::policy::api::matches_pattern;

const HOSTED_CONTROL_PLANE_LABEL: &str = "hypershift.openshift.io/hosted-control-plane";

/// Controllers are never denied and never kept waiting.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The admission server admits what a verdict denies. The verdict itself stays as it is.
    pub warn_only: bool,
    /// Controllers of every object, beside the usual ones. A `*` matches any text.
    pub controllers: Vec<String>,
    pub machine_api_namespaces: Vec<String>,
    /// Those of them that are tenants' too. Their service accounts control nothing elsewhere.
    pub shared_with_tenants: Vec<String>,
}

impl Settings {
    pub(crate) fn is_controller(
        &self,
        user: &str,
        object: &Object,
        view: &dyn ClusterView,
    ) -> bool {
        let account = user.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'));
        let is_usual = match account {
            None => user == "system:kube-controller-manager",
            Some(("kube-system", _)) => true,
            Some((namespace, _)) if object.kind.family() == Family::MachineApi => {
                self.controls_machine_api(namespace, &object.metadata.namespace)
            }
            Some(account) => controls_cluster_api(account, &object.metadata.namespace, view),
        };
        is_usual || self.controllers.iter().any(|pattern| matches_pattern(pattern, user))
    }

    /// OpenShift's Cluster API creates mirror Machines.
    fn controls_machine_api(&self, namespace: &str, of_object: &str) -> bool {
        let is_in = |namespaces: &[String]| namespaces.iter().any(|it| it == namespace);
        matches!(namespace, "openshift-machine-config-operator" | OPENSHIFT_NAMESPACE)
            || (is_in(&self.machine_api_namespaces)
                && (namespace == of_object || !is_in(&self.shared_with_tenants)))
    }
}

fn controls_cluster_api(account: (&str, &str), of_object: &str, view: &dyn ClusterView) -> bool {
    match account {
        ("capi-system", "capi-manager")
        | ("capo-system", "capo-manager")
        | ("capi-kubeadm-control-plane-system", "capi-kubeadm-control-plane-manager")
        | ("hypershift", "operator") => true,
        (OPENSHIFT_NAMESPACE, _) => of_object == OPENSHIFT_NAMESPACE,
        (namespace, "capa-controller-manager") => {
            let tenancy = &view.info().tenancy;
            namespace == tenancy.capa_namespace.as_deref().unwrap_or(DEFAULT_CAPA_NAMESPACE)
        }
        (namespace, "cluster-api" | "capi-provider") if namespace == of_object => {
            let found = view.links().get(&ObjectName::new(Kind::Namespace, "", namespace));
            let Fact::Found(found) = found else { return false };
            matches!(&found.body, Body::Namespace(it) if it.contains_key(HOSTED_CONTROL_PLANE_LABEL))
        }
        _ => false,
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            warn_only: false,
            controllers: Vec::new(),
            machine_api_namespaces: vec![names::DEFAULT_NAMESPACE.to_owned()],
            shared_with_tenants: Vec::new(),
        }
    }
}
