//! The pods of which a gathering has logs and no object. A log is found only through its pod. Pure.

use std::collections::BTreeMap;
use std::iter;

use serde_json::json;

use crate::layout::{Objects, text};

/// The names of the containers that have a log, by the name of their pod.
pub type LoggedPods = BTreeMap<String, Vec<String>>;

/// `pods`, and then each of `logged` that was not among them, with no status and with a gap.
pub fn added_to(pods: Objects, mut logged: LoggedPods, namespace: String) -> Objects {
    logged.retain(|_, containers| !containers.is_empty());
    let mut pods = pods.fuse();
    let next = move || {
        if let Some(pod) = pods.next() {
            let name = pod.as_ref().ok().and_then(|pod| text(pod, "/metadata/name"));
            logged.remove(name.unwrap_or_default());
            return Some(vec![pod]);
        }
        let (name, containers) = logged.pop_first()?;
        let containers = Vec::from_iter(containers.iter().map(|name| json!({"name": name})));
        let pod = json!({
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"containers": containers},
        });
        Some(vec![Ok(pod), Err("the gathering has only the logs of some pods".to_owned())])
    };
    Box::new(iter::from_fn(next).flatten())
}
