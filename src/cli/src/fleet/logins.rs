//! The contexts of a kubeconfig, for a command that asks many at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Context as _;
use kube::Client;
use kube::config::{AuthInfo, ExecInteractiveMode, Kubeconfig};
use machineguard_cluster::client_of_context;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// How many clusters are asked at a time.
pub const CONCURRENCY: usize = 32;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);

/// One user at one cluster. `oc project` makes a context for each namespace, and one will do.
pub struct Login<'a> {
    pub context: &'a str,
    pub other_contexts: Vec<&'a str>,
    /// The name of the kubeconfig's entry. Empty, as is `server`, where the kubeconfig has none.
    pub cluster: &'a str,
    pub server: &'a str,
    /// The kubeconfig's user, if logging in runs a program or goes to an identity provider.
    pub plugin: Option<&'a str>,
}

pub struct Logins(Arc<Kubeconfig>);

impl Logins {
    pub fn new(mut kubeconfig: Kubeconfig) -> Self {
        // Several credential plug-ins at once must not prompt on the one terminal.
        let users = kubeconfig.auth_infos.iter_mut().filter_map(|user| user.auth_info.as_mut());
        for plugin in users.filter_map(|user| user.exec.as_mut()) {
            plugin.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        Self(Arc::new(kubeconfig))
    }

    /// Every context, and first the current one.
    pub fn contexts(&self) -> impl Iterator<Item = &str> {
        let all = self.0.contexts.iter().map(|it| it.name.as_str());
        let is_current = |name: &&str| self.0.current_context.as_deref() == Some(name);
        all.clone().filter(is_current).chain(all.filter(move |name| !is_current(name)))
    }

    /// Those of `contexts`, in their order.
    pub fn of<'a>(&'a self, contexts: impl IntoIterator<Item = &'a str>) -> Vec<Login<'a>> {
        let Kubeconfig { contexts: defined, clusters, auth_infos, .. } = &*self.0;
        let (mut logins, mut seen) = (Vec::<Login<'a>>::new(), HashMap::new());
        for name in contexts {
            let context =
                defined.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref());
            let key = context.map(|it| (&it.cluster, &it.user)).ok_or(name);
            let index = *seen.entry(key).or_insert(logins.len());
            if let Some(login) = logins.get_mut(index) {
                if login.context != name && !login.other_contexts.contains(&name) {
                    login.other_contexts.push(name);
                }
                continue;
            }
            let cluster = context.map_or("", |it| it.cluster.as_str());
            let entry = clusters.iter().find(|it| it.name == cluster);
            let server = entry.and_then(|it| it.cluster.as_ref()?.server.as_deref());
            let server = server.unwrap_or_default().trim_end_matches('/');
            let user = context.and_then(|it| it.user.as_ref());
            let plugin = auth_infos.iter().find(|it| Some(&it.name) == user).and_then(|it| {
                let AuthInfo { exec, auth_provider, .. } = it.auth_info.as_ref()?;
                (exec.is_some() || auth_provider.is_some()).then_some(it.name.as_str())
            });
            let other_contexts = Vec::new();
            logins.push(Login { context: name, other_contexts, cluster, server, plugin });
        }
        logins
    }

    /// On a thread of its own, since kube waits for a credential plug-in with no time-out.
    pub async fn connect(&self, login: &Login<'_>) -> anyhow::Result<Client> {
        let (runtime, (sender, client)) = (Handle::current(), oneshot::channel());
        let (kubeconfig, context) = (Arc::clone(&self.0), login.context.to_owned());
        thread::spawn(move || {
            let _entered = runtime.enter();
            sender.send(client_of_context(&kubeconfig, &context)).ok();
        });
        let client = tokio::time::timeout(LOGIN_TIMEOUT, client).await.ok().and_then(Result::ok);
        Ok(client.context("its credential plug-in gave no answer")??)
    }
}
