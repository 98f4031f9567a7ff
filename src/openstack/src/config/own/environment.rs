//! The process's variables.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use super::entry::{Entry, LOGIN_KEYS};

/// The command has an option for each of these and of the login's keys, so their variables
/// apply to any cloud. `OS_INSECURE` and the other variables do not.
const OPTIONS: [&str; 7] =
    ["auth_type", "cacert", "cert", "identity_api_version", "interface", "key", "service_provider"];

/// An empty variable is an unset one. It holds secrets, and so has no `Debug`.
pub struct Environment {
    pub(super) variables: BTreeMap<String, String>,
    pub(super) home: Option<PathBuf>,
    /// Where files are looked for, in order.
    pub(super) folders: Vec<PathBuf>,
}

impl Environment {
    pub fn of_process() -> Self {
        let variables: BTreeMap<_, _> = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let home = env::home_dir();
        let in_home = |folder| home.as_ref().map(|home| home.join(folder));
        let (of_user, of_site) = if cfg!(target_os = "macos") {
            (in_home("Library/Application Support"), "/Library/Application Support")
        } else {
            let of_site = variables.get("XDG_CONFIG_DIRS").map_or("/etc/xdg", String::as_str);
            (variables.get("XDG_CONFIG_HOME").map(PathBuf::from), of_site)
        };
        let parents = (of_user.into_iter().chain(in_home(".config")))
            .chain(env::split_paths(of_site))
            .chain(["/etc".into()]);
        let folders = [".".into()].into_iter().chain(parents.map(|it| it.join("openstack")));
        Self { folders: folders.collect(), variables, home }
    }

    /// With no variables, and no other place to look for files.
    pub fn of_folder(folder: PathBuf) -> Self {
        Self { variables: BTreeMap::new(), home: None, folders: vec![folder] }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// The name of the cloud, unless that is left to the spec.
    pub fn cloud(&self) -> Option<&str> {
        self.get("OS_CLOUD").or(self.get("OS_AUTH_URL").map(|_| self.own_cloud()))
    }

    /// What stands in for a file's entry, if the variables alone are the cloud.
    pub(super) fn entry(&self) -> Option<Entry> {
        match self.get("OS_CLOUD") {
            // As after an openrc file, where the command goes by its options only.
            None => self.get("OS_AUTH_URL").map(|_| Entry::default()),
            Some(name) => (name == self.own_cloud())
                .then(|| self.settings().filter(|(key, _)| key != "cloud").collect()),
        }
    }

    /// The name under which openstacksdk offers every variable as a cloud.
    fn own_cloud(&self) -> &str {
        self.get("OS_CLOUD_NAME").unwrap_or("envvars")
    }

    /// What applies to any cloud.
    pub(super) fn options(&self) -> Entry {
        let is_option = |key: &str| OPTIONS.contains(&key) || LOGIN_KEYS.contains(&key);
        self.settings().filter(|(key, _)| is_option(key)).collect()
    }

    fn settings(&self) -> impl Iterator<Item = (String, String)> {
        self.variables.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix("OS_")?.to_lowercase(), value.clone()))
        })
    }

    /// With a leading `~` expanded.
    pub(super) fn path(&self, written: &str) -> PathBuf {
        let rest = Path::new(written).strip_prefix("~").ok();
        self.home.as_ref().zip(rest).map_or_else(|| written.into(), |(home, rest)| home.join(rest))
    }
}
