//! Which kinds a cluster serves, and in which version they are best read.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use kube::Client;
use machineguard_model::Kind;
use machineguard_model::facts::{Cause, Unknown};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::listing::{in_time, parse};
use crate::{explain, not_gathered, status_code};

/// The version to read a kind in. `None` if it is not installed.
pub(crate) type Served = Result<Option<&'static str>, Unknown>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    name: String,
    storage_version_hash: String,
}

/// Every user may ask, whereas a list is forbidden before it is found to be of no kind.
pub(crate) async fn lacks_group(client: &Client, group: &str) -> bool {
    matches!(get::<Group>(client, group).await, Ok(None))
}

/// `kinds` are of `group`.
pub(crate) async fn discover(client: &Client, group: &str, kinds: &[Kind]) -> Vec<(Kind, Served)> {
    let versions = resources_by_version(client, group).await;
    let served = |kind: Kind| match &versions {
        Ok(versions) => choose(kind, versions),
        // A gathering has no discovery, and answers for any version.
        Err(error) if not_gathered(error).is_some() => Ok(Some(kind.version())),
        Err(error) => {
            let cause = if status_code(error) == Some(403) {
                Cause::Credentials
            } else {
                Cause::Unavailable
            };
            Err(Unknown::new(cause, format!("cannot discover {group}: {}", explain(error))))
        }
    };
    kinds.iter().map(|kind| (*kind, served(*kind))).collect()
}

async fn resources_by_version(
    client: &Client,
    group: &str,
) -> kube::Result<BTreeMap<String, Resources>> {
    let mut versions = BTreeMap::new();
    for Version { version } in get::<Group>(client, group).await?.unwrap_or_default().versions {
        let resources = get(client, &format!("{group}/{version}")).await?;
        versions.insert(version, resources.unwrap_or_default());
    }
    Ok(versions)
}

async fn get<T: DeserializeOwned>(client: &Client, path: &str) -> kube::Result<Option<T>> {
    let request = hyper::Request::get(format!("/apis/{path}")).body(Vec::new());
    match in_time(client.request_text(request.map_err(kube::Error::HttpError)?)).await? {
        Err(error) if status_code(&error) == Some(404) => Ok(None),
        text => parse(text?.as_bytes()).map(Some),
    }
}

/// The stored version if possible: any other needs the provider's conversion webhook.
fn choose(kind: Kind, versions: &BTreeMap<String, Resources>) -> Served {
    let in_version = |version: &str| {
        versions.get(version)?.resources.iter().find(|resource| resource.name == kind.plural())
    };
    let known = || kind.versions().iter().copied();
    let is_stored = |version: &&str| {
        in_version(version).is_some_and(|it| it.storage_version_hash == storage_hash(kind, version))
    };
    let chosen = known().find(is_stored).or_else(|| known().find(|it| in_version(it).is_some()));
    match versions.keys().find(|version| in_version(version).is_some()) {
        Some(other) if chosen.is_none() => Err(Unknown::new(
            Cause::NotCovered,
            format!("{} is served as {other}, which machineguard does not read", kind.as_str()),
        )),
        _ => Ok(chosen),
    }
}

/// As the API server computes it. If that changes, the newest version is read.
fn storage_hash(kind: Kind, version: &str) -> String {
    let hash = digest(&SHA256, format!("{}/{version}/{}", kind.group(), kind.as_str()).as_bytes());
    STANDARD.encode(hash.as_ref().get(..8).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(served: &[&str], stored: &str) -> Served {
        let kind = Kind::MachineDeployment;
        let resource = || Resource {
            name: kind.plural().to_owned(),
            storage_version_hash: storage_hash(kind, stored),
        };
        let versions =
            served.iter().map(|it| (it.to_string(), Resources { resources: vec![resource()] }));
        choose(kind, &versions.collect())
    }

    #[test]
    fn the_stored_version_is_read_and_else_the_newest() {
        assert_eq!(chosen(&["v1beta1", "v1beta2"], "v1beta1"), Ok(Some("v1beta1")));
        assert_eq!(chosen(&["v1beta1", "v1beta2", "v1"], "v1"), Ok(Some("v1beta2")));
        assert_eq!(chosen(&[], "v1"), Ok(None));
        assert_eq!(chosen(&["v1alpha4"], "v1alpha4").unwrap_err().cause, Cause::NotCovered);
    }
}
