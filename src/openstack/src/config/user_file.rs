//! The user's own `clouds.yaml`. It leads where the `openstack` command would go, or is refused.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use machineguard_model::documents::read_bounded;
use machineguard_model::text::{did_you_mean, listed, quoted};
use serde::Deserialize;
use serde_json::Value;

use super::auth::given;
use super::file::{self, Entry};
use super::{Config, ConfigError, Identity, MAX_BYTES};

/// A full system bundle is about a fifth of this.
const MAX_BUNDLE_BYTES: usize = 1 << 20;
/// Under a region's `values`, each of these would change whom we ask, or as whom.
const CONNECTION_KEYS: [&str; 6] =
    ["auth", "auth_type", "cacert", "endpoint_type", "interface", "verify"];

/// What the command reads of a cloud, beyond what the provider does.
#[derive(Default, Deserialize)]
struct Extras {
    interface: Option<String>,
    cacert: Option<PathBuf>,
    /// Each is a name, or has a `name` and `values`.
    regions: Option<Vec<Value>>,
    project_id: Option<String>,
    project_name: Option<String>,
}

/// Blocks on the disk.
pub fn load(cloud: &str) -> Result<Config, ConfigError> {
    if cloud.is_empty() {
        return Err(ConfigError::NoCloudName);
    }
    let bytes = read(&find().ok_or(ConfigError::NoFile)?, MAX_BYTES)?;
    config(&bytes, cloud, variable("OS_REGION_NAME").as_deref())
}

fn config(bytes: &[u8], cloud: &str, region: Option<&str>) -> Result<Config, ConfigError> {
    let mut clouds = file::clouds::<Entry>(bytes)?;
    let entry = clouds.remove(cloud).ok_or_else(|| ConfigError::NoSuchCloud {
        name: cloud.to_owned(),
        advice: did_you_mean(cloud, clouds.keys().map(String::as_str)),
    })?;
    let extras: Extras = file::clouds(bytes)?.remove(cloud).unwrap_or_default();

    let interface = given(&entry.endpoint_type).or(given(&extras.interface)).unwrap_or("public");
    let interface = interface.parse().map_err(|_| ConfigError::Invalid {
        field: "interface or endpoint_type",
        expected: "public, internal or admin",
    })?;
    let endpoints = file::endpoints(interface, chosen_region(&entry, &extras, region)?.as_deref());
    let cacert = extras.cacert.as_deref().filter(|path| !path.as_os_str().is_empty());
    let bundle = cacert.map(|path| read(path, MAX_BUNDLE_BYTES)).transpose()?;
    if bundle.as_ref().is_some_and(|bundle| bundle.len() > MAX_BUNDLE_BYTES) {
        return Err(ConfigError::Invalid { field: "cacert", expected: "a file of up to 1 MiB" });
    }
    let config = entry.into_config(endpoints, bundle).map_err(|error| match error {
        ConfigError::Missing(what) => ConfigError::MissingFromUserFile(what),
        error => error,
    })?;
    // Keystone would answer for the user's default project instead.
    let names_project = given(&extras.project_id).or(given(&extras.project_name)).is_some();
    if names_project && matches!(config.identity, Identity::Password { project: None, .. }) {
        return Err(ConfigError::Unsupported("its project beside auth, not under it"));
    }
    Ok(config)
}

/// `wanted`, which must be among the cloud's regions if it has any, or else the first of those.
fn chosen_region(
    entry: &Entry,
    extras: &Extras,
    wanted: Option<&str>,
) -> Result<Option<String>, ConfigError> {
    let in_one_value = given(&entry.region_name).into_iter().flat_map(|names| names.split(','));
    let regions = extras.regions.clone().unwrap_or_else(|| in_one_value.map(Value::from).collect());
    let name = |region: &Value| {
        let name = region.get("name").unwrap_or(region);
        name.as_str().map_or_else(|| name.to_string(), str::to_owned)
    };
    let chosen = regions.iter().find(|region| wanted.is_none_or(|wanted| name(region) == wanted));
    let overrides = |values: &Value| CONNECTION_KEYS.iter().any(|key| values.get(key).is_some());
    match (chosen, wanted) {
        (Some(region), _) if region.get("values").is_some_and(overrides) => {
            Err(ConfigError::Unsupported("connection settings under a region's values"))
        }
        (Some(region), _) => Ok(Some(name(region))),
        (None, Some(wanted)) if !regions.is_empty() => Err(ConfigError::NoSuchRegion {
            name: wanted.to_owned(),
            known: listed(regions.iter().map(|region| quoted(&name(region)))),
        }),
        (None, wanted) => Ok(wanted.map(str::to_owned)),
    }
}

fn find() -> Option<PathBuf> {
    variable("OS_CLIENT_CONFIG_FILE").map(PathBuf::from).or_else(|| {
        let xdg = variable("XDG_CONFIG_HOME").map(|config| Path::new(&config).join("openstack"));
        let home = env::home_dir().map(|home| home.join(".config/openstack"));
        let folders = [Some(".".into()), xdg, home, Some("/etc/openstack".into())];
        let files = |folder: PathBuf| {
            ["clouds.yaml", "clouds.yml", "clouds.json"].map(|name| folder.join(name))
        };
        folders.into_iter().flatten().flat_map(files).find(|file| file.is_file())
    })
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn read(path: &Path, limit: usize) -> Result<Vec<u8>, ConfigError> {
    File::open(path)
        .and_then(|file| read_bounded(file, limit))
        .map_err(|source| ConfigError::Unreadable { path: path.to_owned(), source })
}

#[cfg(test)]
mod tests {
    use osauth::InterfaceType::{Admin, Internal, Public};

    use super::*;
    use crate::config::Trust;

    fn lab(rest: &str, region: Option<&str>) -> Result<Config, ConfigError> {
        let auth = "{auth_url: 'https://keystone.test', username: u, password: p}";
        config(format!("clouds: {{lab: {{auth: {auth}, {rest}}}}}").as_bytes(), "lab", region)
    }

    #[test]
    fn the_region_is_the_one_that_the_command_would_use() {
        for (rest, variable, region) in [
            ("", None, None),
            ("", Some("two"), Some("two")),
            ("region_name: one", None, Some("one")),
            ("region_name: 'two,one'", None, Some("two")),
            ("regions: [two, one]", None, Some("two")),
            ("regions: [two, one], region_name: one", None, Some("two")),
            ("regions: [two, one]", Some("one"), Some("one")),
            ("regions: [{name: two, values: {networks: []}}]", None, Some("two")),
        ] {
            let endpoints = lab(rest, variable).unwrap().endpoints;
            assert_eq!(endpoints, file::endpoints(Public, region), "{rest} {variable:?}");
        }
    }

    #[test]
    fn endpoint_type_wins_over_interface() {
        for (rest, interface) in [
            ("interface: admin", Admin),
            ("interface: admin, endpoint_type: internalURL", Internal),
        ] {
            assert_eq!(lab(rest, None).unwrap().endpoints, file::endpoints(interface, None));
        }
    }

    #[test]
    fn what_would_lead_elsewhere_than_the_command_is_refused() {
        for (rest, variable, cause) in [
            (
                "region_name: one",
                Some("two"),
                r#"is "two", but clouds.yaml gives the cloud only "one""#,
            ),
            ("regions: [{name: a, values: {auth: {}}}]", None, "under a region's values"),
            ("project_name: shop", None, "its project beside auth"),
            ("interface: private", None, "must be public, internal or admin"),
        ] {
            let message = lab(rest, variable).unwrap_err().to_string();
            assert!(message.contains(cause), "{rest}: {message}");
        }
    }

    #[test]
    fn a_misspelt_cloud_gets_the_near_name() {
        let error = config(b"clouds: {lab: {}, production: {}}", "labb", None).unwrap_err();
        assert_eq!(error.to_string(), r#"clouds.yaml has no cloud "labb"; did you mean "lab"?"#);
    }

    #[test]
    fn the_file_may_name_a_bundle() {
        let folder = tempfile::tempdir().unwrap();
        let bundle = folder.path().join("ca.pem");
        let read = || lab(&format!("cacert: {bundle:?}"), None);
        assert!(matches!(read(), Err(ConfigError::Unreadable { path, .. }) if path == bundle));
        std::fs::write(&bundle, "own").unwrap();
        assert_eq!(read().unwrap().trust, Trust::Bundle(b"own".into()));
        std::fs::write(&bundle, vec![b'\n'; MAX_BUNDLE_BYTES + 1]).unwrap();
        assert!(matches!(read(), Err(ConfigError::Invalid { field: "cacert", .. })));
    }
}
