//! Where a `clouds.yaml` comes from: a Secret, which is only data, or the user's own files.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use machineguard_engine::Credentials;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Account, Secret, SecretRef};

use super::file::{Entry, MAX_BYTES};
use super::{Config, ConfigError};

/// A full system bundle is about a fifth of this.
const MAX_BUNDLE_BYTES: usize = 1 << 20;

pub struct Source {
    credentials: Credentials,
    secret_name: SecretRef,
    cloud: String,
}

impl Source {
    pub fn new(account: &Account, credentials: Credentials) -> Self {
        let chosen = match credentials {
            Credentials::Ambient => variable("OS_CLOUD"),
            Credentials::Secret { .. } => None,
        };
        Self {
            credentials,
            secret_name: account.secret.clone(),
            cloud: chosen.unwrap_or_else(|| account.scope.clone()),
        }
    }

    /// The name of the entry in `clouds.yaml`.
    pub fn cloud(&self) -> &str {
        &self.cloud
    }

    /// Blocks on the disk for the user's own credentials.
    pub fn load(&self) -> Result<Config, ConfigError> {
        match &self.credentials {
            Credentials::Secret { secret, ca_bundle } => {
                from_secret(secret, ca_bundle.as_deref(), &self.cloud)
            }
            Credentials::Ambient if self.cloud.is_empty() => Err(ConfigError::NoCloudName),
            Credentials::Ambient => from_file(&own_file().ok_or(ConfigError::NoFile)?, &self.cloud),
        }
    }

    pub fn unusable(&self, error: &ConfigError) -> Unknown {
        let detail = match self.credentials {
            Credentials::Secret { .. } => {
                format!("Secret {} is unusable: {error}", self.secret_name)
            }
            Credentials::Ambient => format!("your OpenStack credentials are unusable: {error}"),
        };
        Unknown::new(Cause::Credentials, detail)
    }
}

/// The installer leaves a `cacert` path in the Secret's `clouds.yaml`. It is never opened.
fn from_secret(
    secret: &Secret,
    cluster_bundle: Option<&str>,
    cloud: &str,
) -> Result<Config, ConfigError> {
    let file = secret.get("clouds.yaml").ok_or(ConfigError::NoKey)?;
    let written = |bundle: &&[u8]| !bundle.trim_ascii().is_empty();
    let bundle = [secret.get("cacert"), cluster_bundle.map(str::as_bytes)]
        .into_iter()
        .flatten()
        .find(written);
    Config::parse(file, cloud, bundle)
}

fn from_file(path: &Path, cloud: &str) -> Result<Config, ConfigError> {
    let entry = Entry::parse(&read_start(path, MAX_BYTES + 1)?, cloud)?;
    let bundle = entry.cacert().map(|path| read_start(path, MAX_BUNDLE_BYTES)).transpose()?;
    entry.into_config(bundle)
}

/// The file that the `openstack` command would read.
fn own_file() -> Option<PathBuf> {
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

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn read_start(path: &Path, limit: usize) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes));
    read.map_err(|source| ConfigError::Unreadable { path: path.to_owned(), source })?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Trust;

    fn clouds_yaml(cacert: &Path) -> String {
        let auth = "{auth_url: 'https://keystone.test', username: u, password: p}";
        format!("clouds: {{lab: {{auth: {auth}, cacert: {cacert:?}}}}}")
    }

    #[test]
    fn a_secret_trusts_its_own_key_then_the_clusters_bundle_and_never_a_path() {
        let trust = |key: &str, cluster| {
            let secret = Secret::from_iter([
                ("clouds.yaml", clouds_yaml("/no/such/file".as_ref())),
                ("cacert", key.into()),
            ]);
            from_secret(&secret, cluster, "lab").unwrap().trust
        };
        assert_eq!(trust("own", Some("cluster")), Trust::Bundle(b"own".into()));
        assert_eq!(trust("\n", Some("cluster")), Trust::Bundle(b"cluster".into()));
        assert_eq!(trust("", None), Trust::System);
    }

    #[test]
    fn the_users_own_file_may_name_a_bundle() {
        let folder = tempfile::tempdir().unwrap();
        let (file, bundle) = (folder.path().join("clouds.yaml"), folder.path().join("ca.pem"));
        std::fs::write(&file, clouds_yaml(&bundle)).unwrap();
        assert!(
            matches!(from_file(&file, "lab"), Err(ConfigError::Unreadable { path, .. }) if path == bundle)
        );
        std::fs::write(&bundle, "own").unwrap();
        assert_eq!(from_file(&file, "lab").unwrap().trust, Trust::Bundle(b"own".into()));
    }
}
