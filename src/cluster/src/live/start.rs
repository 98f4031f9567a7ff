//! Starts a cache of each kind, within its budget of memory.

use std::env;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::{Api, Client};
use machineguard_model::bounded::MAX_POLICY_VALUES;
use machineguard_model::memory::{Budget, CA_BUNDLES, MACHINES, POLICIES, SECRETS, SETS};
use machineguard_model::{ClusterInfo, Kind, Platform, names};
use parking_lot::Mutex;

use super::{
    CLUSTER_VERSION, CloudProxy, INFRASTRUCTURE, LiveCluster, Namespace, PROXY, ca_bundle_location,
};
use crate::health::Gauges;
use crate::listing::Collection;
use crate::resources::CONFIG_GROUP;
use crate::tenants::Tenants;
use crate::watch_cache::{CacheFactory, Follow};
use crate::{ClusterArgs, PolicyWatch, info, proxy, reduce, resources};

impl LiveCluster {
    pub(super) fn new(
        client: &Client,
        args: &ClusterArgs,
        follow: Follow,
        proxy: CloudProxy,
    ) -> Self {
        let factory = CacheFactory { gauges: Gauges::default(), follow };
        let limits = [CA_BUNDLES, SECRETS, SETS, MACHINES, POLICIES];
        let [settings, secrets, sets, machines, policies] = limits.map(Budget::new);

        let config =
            |kind| Collection::all(resources::config_api(client, kind)).needed_by(CONFIG_GROUP);
        let flags = args.clone();
        let infrastructure = factory.start(
            ("Infrastructure", ""),
            config("Infrastructure").only(INFRASTRUCTURE),
            &settings,
            move |object| Some((Arc::new(flags.complete(info::from_infrastructure(&object))), 0)),
        );
        let version = factory.start(
            ("ClusterVersion", ""),
            config("ClusterVersion").only(CLUSTER_VERSION),
            &settings,
            |object| Some((info::version(&object), 0)),
        );
        let follows_proxy =
            proxy == CloudProxy::Clusters && !proxy::is_configured(|name| env::var(name).ok());
        let proxy = follows_proxy.then(|| {
            factory.start(("Proxy", ""), config("Proxy").only(PROXY), &settings, |object| {
                Some((info::proxy(&object).map(Arc::new), 0))
            })
        });
        let ca_bundle = |platform| {
            let (namespace, name) = ca_bundle_location(platform);
            let api = Api::<core::ConfigMap>::namespaced(client.clone(), namespace);
            let map = Collection::all(api).only(name).needed_by(CONFIG_GROUP);
            (platform, factory.start(("ConfigMaps", namespace), map, &settings, reduce::ca_bundle))
        };
        let namespace = |name: &str| {
            let stored = |kind| {
                Collection::all(resources::machine_api(client, kind, name))
                    .needed_by(names::API_GROUP)
            };
            let kinds = [
                (Kind::MachineSet, "MachineSets"),
                (Kind::ControlPlaneMachineSet, "ControlPlaneMachineSets"),
            ];
            let sets = kinds.map(|(kind, plural)| {
                let reduce = move |set| reduce::set(kind, set);
                (kind, factory.start((plural, name), stored(kind), &sets, reduce))
            });
            let secrets = factory.start(
                ("Secrets", name),
                Collection::all(Api::<core::Secret>::namespaced(client.clone(), name))
                    .needed_by(names::API_GROUP),
                &secrets,
                reduce::credentials_only,
            );
            let machines = factory.start(
                ("Machines", name),
                stored(Kind::Machine),
                &machines,
                reduce::machine,
            );
            (name.to_owned(), Namespace { secrets, sets: sets.into(), machines })
        };
        let policies = factory.start(
            ("MachinePolicies", ""),
            Collection::all(resources::policy_api(client)).with_max_values(MAX_POLICY_VALUES),
            &policies,
            reduce::policy,
        );
        let from_flags = Arc::new(args.complete(ClusterInfo::default()));
        Self {
            info: Mutex::new((Arc::clone(&from_flags), Arc::clone(&from_flags))),
            from_flags,
            infrastructure,
            version,
            proxy,
            ca_bundles: Platform::ALL.map(ca_bundle).into(),
            namespaces: args.namespaces.iter().map(|name| namespace(name)).collect(),
            tenants: Tenants::new(client, args, &factory, &policies.health),
            policy_health: Arc::clone(&policies.health),
            policies: PolicyWatch::start(policies),
            gauges: factory.gauges,
        }
    }
}
