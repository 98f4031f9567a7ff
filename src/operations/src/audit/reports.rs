//! `openreports.io/v1alpha1` Reports, where that CRD exists.

use std::collections::HashMap;

use futures::TryStreamExt;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
};
use kube::{Api, ResourceExt};
use machineguard_cluster::{
    Error, RECONCILER_NAME, cannot, events, fingerprint, resources, status_code,
};
use machineguard_model::{Action, Family, Finding, Object, Source};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::is_about_unchecked;
use crate::Context;

const SOURCE: &str = "machineguard";
/// The rest of a name is the UID of the object.
const PREFIX: &str = "machineguard-";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// On the Reports of every family but the Machine API.
const FAMILY: &str = "machineguard.io/family";

/// Our Reports by namespace and name. A namespace is missing while the CRD is.
type Stored = HashMap<String, HashMap<String, u64>>;

/// Remembers the fingerprint of each Report's results, so that only a change is written.
pub struct Reports {
    /// Keeps two audits in one namespace from removing each other's.
    selector: String,
    stored: Mutex<Stored>,
}

impl Reports {
    pub fn of_machine_api() -> Self {
        Self {
            selector: format!("{MANAGED_BY}={RECONCILER_NAME},!{FAMILY}"),
            stored: Mutex::default(),
        }
    }

    pub fn of_tenants() -> Self {
        Self {
            selector: format!("{MANAGED_BY}={RECONCILER_NAME},{FAMILY}"),
            stored: Mutex::default(),
        }
    }

    /// Those that have Reports of ours. The rest are forgotten until they are read again.
    pub(super) fn namespaces(&self) -> Vec<String> {
        let mut stored = self.stored.lock();
        stored.retain(|_, reports| !reports.is_empty());
        stored.keys().cloned().collect()
    }

    pub async fn read(&self, cx: &Context, namespace: &str) -> Result<(), Error> {
        let ours = ListParams::default().labels(&self.selector);
        let results = |report: DynamicObject| {
            let results = report.data.get("results").and_then(Value::as_array);
            (report.name_any(), results.map(fingerprint).unwrap_or_default())
        };
        self.stored.lock().remove(namespace);
        match resources::list(api(cx, namespace), ours).map_ok(results).try_collect().await {
            Ok(reports) => drop(self.stored.lock().insert(namespace.to_owned(), reports)),
            Err(error) if status_code(&error) == Some(404) => {}
            Err(error) => return Err(cannot("list Reports")(error)),
        }
        Ok(())
    }

    /// A set always has a Report, and a Machine only while there is something to say.
    pub async fn publish(
        &self,
        cx: &Context,
        object: &Object,
        findings: &[Finding],
    ) -> Result<(), Error> {
        let (namespace, name) = (&object.metadata.namespace, name(&object.metadata.uid));
        if !object.kind.is_set() && findings.is_empty() {
            return self.remove(cx, namespace, &name).await;
        }
        let results = results(object, findings);
        let hash = fingerprint(&results);
        let stale = |reports: &HashMap<_, u64>| reports.get(&name) != Some(&hash);
        if !self.stored.lock().get(namespace).is_some_and(stale) {
            return Ok(());
        }
        let (params, report) =
            (PatchParams::apply(RECONCILER_NAME).force(), report(object, &results));
        let written = api(cx, namespace).patch(&name, &params, &Patch::Apply(report)).await;
        written.map_err(cannot("write a Report"))?;
        self.stored.lock().entry(namespace.clone()).or_default().insert(name, hash);
        Ok(())
    }

    /// Removes the Reports of the objects whose UIDs are not `wanted`.
    pub async fn prune(
        &self,
        cx: &Context,
        namespace: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let names: Vec<String> = self
            .stored
            .lock()
            .get(namespace)
            .into_iter()
            .flat_map(HashMap::keys)
            .cloned()
            .collect();
        for name in names {
            if name.strip_prefix(PREFIX).is_some_and(|uid| !wanted(uid)) {
                self.remove(cx, namespace, &name).await?;
            }
        }
        Ok(())
    }

    async fn remove(&self, cx: &Context, namespace: &str, name: &str) -> Result<(), Error> {
        if self.stored.lock().get_mut(namespace).and_then(|reports| reports.remove(name)).is_none()
        {
            return Ok(());
        }
        match api(cx, namespace).delete(name, &DeleteParams::default()).await {
            Err(error) if status_code(&error) == Some(404) => Ok(()),
            deleted => deleted.map(drop).map_err(cannot("delete a Report")),
        }
    }
}

fn api(cx: &Context, namespace: &str) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk("openreports.io", "v1alpha1", "Report");
    Api::namespaced_with(cx.client.clone(), namespace, &ApiResource::from_gvk(&kind))
}

fn name(uid: &str) -> String {
    format!("{PREFIX}{uid}")
}

/// With no timestamps, which would make every pass a change.
fn results(object: &Object, findings: &[Finding]) -> Vec<Value> {
    if findings.is_empty() {
        // Nothing looks into a providerSpec of another cloud.
        let result = if object.launches.is_empty() { "skip" } else { "pass" };
        return vec![json!({"source": SOURCE, "policy": SOURCE, "result": result})];
    }
    let result = |finding: &Finding| {
        let (result, severity) = match finding.action {
            _ if is_about_unchecked(finding) => ("error", "info"),
            Action::Deny => ("fail", "high"),
            Action::Warn => ("warn", "medium"),
            Action::Audit | Action::Off => ("warn", "low"),
        };
        let mut properties = vec![("field", &*finding.field), ("action", finding.action.as_str())];
        // A property is text, and a result's own `source` names the tool.
        if let Some(Source { object, field }) = &finding.source {
            properties.extend([
                ("source.kind", object.kind.as_str()),
                ("source.namespace", &object.namespace),
                ("source.name", &object.name),
                ("source.field", field),
            ]);
        }
        json!({
            "source": SOURCE,
            "policy": SOURCE,
            "rule": finding.rule,
            "result": result,
            "severity": severity,
            "message": finding.explanation(),
            "properties": Value::from_iter(properties),
        })
    };
    findings.iter().map(result).collect()
}

fn report(object: &Object, results: &[Value]) -> Value {
    let scope = events::reference(object);
    let owner = json!({"apiVersion": scope.api_version, "kind": scope.kind, "name": scope.name, "uid": scope.uid});
    let count = |wanted: &str| {
        results.iter().filter(|result| result.get("result").is_some_and(|r| r == wanted)).count()
    };
    let summary = ["pass", "fail", "warn", "error", "skip"].map(|result| (result, count(result)));
    let family = object.kind.family();
    let family = (family != Family::MachineApi).then_some((FAMILY, family.as_str()));
    json!({
        "apiVersion": "openreports.io/v1alpha1",
        "kind": "Report",
        "metadata": {
            "name": name(&object.metadata.uid),
            "labels": Value::from_iter([(MANAGED_BY, RECONCILER_NAME)].into_iter().chain(family)),
            "ownerReferences": [owner],
        },
        "source": SOURCE,
        "scope": scope,
        "summary": Value::from_iter(summary),
        "results": results,
    })
}
