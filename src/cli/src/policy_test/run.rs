//! Takes one case through the steps of admission.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use machineguard_cloud::inventory::Inventory;
use machineguard_engine::policy::{Policies, Problem, Requester, TIME_FOR_EXPRESSIONS};
use machineguard_engine::{Change, Clouds, Engine, FixedCluster, Request, Settings};
use machineguard_model::{Action, ClusterInfo, Kind, Object, Referents, names};
use machineguard_operations::facts_from_now;
use machineguard_rules::{defaults, manifest};
use serde_json::Value;

use super::compare::Mismatches;
use super::{slips, sources};
use crate::manifests::policy_test::{Case, PolicyTest, Source, Time, problem};
use crate::{inventory, policies};

/// What the cases of one test share.
pub struct Runner<'a> {
    folder: &'a Path,
    policies: Policies,
    inventory: Option<Arc<Inventory>>,
    referents: Referents,
    now: Option<Time>,
}

impl<'a> Runner<'a> {
    pub fn new(test: &PolicyTest, folder: &'a Path) -> Result<Self, Problem> {
        let paths = Vec::from_iter(test.policies.iter().map(|path| folder.join(path)));
        let files = policies::read(&paths).map_err(|it| problem("policies", format!("{it:#}")))?;
        let policies = policies::compiled(&files);
        let inventory = test.inventory.as_ref().map(|path| {
            let path = folder.join(path);
            let unread = |error| problem("inventory", format!("{}: {error:#}", path.display()));
            inventory::read(&path).map(Arc::new).map_err(unread)
        });
        let paths = Vec::from_iter(test.objects.iter().map(|path| folder.join(path)));
        let referents =
            sources::referents(&paths).map_err(|it| problem("objects", format!("{it:#}")))?;
        Ok(Self { folder, policies, inventory: inventory.transpose()?, referents, now: test.now })
    }

    /// The field of a problem is relative to the case.
    pub async fn run(&self, case: &Case) -> Result<Mismatches, Problem> {
        let engine = self.engine(case);
        let mut object = self.read(&engine, "object", &case.object)?;
        let old =
            case.old_object.as_ref().map(|it| self.read(&engine, "oldObject", it)).transpose()?;
        let change = match &old {
            Some(old) if old.kind != object.kind => {
                return Err(problem("oldObject", "is of another kind than `object`"));
            }
            Some(old) => Change::Update { old },
            None => {
                let (patch, _) = engine.mutate(&object, &case.user);
                let raw = defaults::applied(&object, &patch).map_err(|it| problem("object", it))?;
                object = linked(&engine, object.kind, raw);
                Change::Create
            }
        };
        let slip = old.as_ref().and_then(|old| slips::in_old_object(old, &object));
        if let Some(slip) = slip.or(slips::in_expectation(&case.expect_provider_spec, &object)) {
            return Err(slip);
        }
        // Some requests are judged only on cached facts, which a server has at hand.
        let wait_limit = facts_from_now();
        for object in old.iter().chain([&object]) {
            engine.review(Request { object, change: Change::None, user: "" }, wait_limit).await;
        }
        let request = Request { object: &object, change, user: &case.user };
        let groups = serde_json::value::to_raw_value(&case.groups).ok();
        let requester = Requester { uid: None, groups, extra: None, dry_run: false };
        let (verdict, _) =
            engine.review_briefly(request, &requester, wait_limit, TIME_FOR_EXPRESSIONS).await;
        Ok(Mismatches::between(case, &object, verdict, &self.policies))
    }

    fn engine(&self, case: &Case) -> Engine {
        let clouds = self.inventory.clone().map_or(Clouds::Offline, Clouds::Inventory);
        let now = case.now.or(self.now).map_or_else(Timestamp::now, |Time(now)| now);
        Engine::new(Arc::new(FixedCluster::default()), clouds, Settings::default())
            .with_policies(self.policies.clone())
            .with_referents(self.referents.clone())
            .at(now)
    }

    fn read(&self, engine: &Engine, field: &str, source: &Source) -> Result<Object, Problem> {
        let read = sources::manifest(source, self.folder);
        let (kind, raw, unpatched) = read.map_err(|error| problem(field, format!("{error:#}")))?;
        let object = linked(engine, kind, raw);
        // What the API server refuses never reaches a policy.
        let refusals = manifest::evaluate(&object, None, &[names::DEFAULT_NAMESPACE.to_owned()]);
        let mut refusals = engine.settled(&object, refusals).into_iter();
        if let Some(it) = refusals.find(|it| it.action == Action::Deny) {
            return Err(problem(field, format!("[{}] {}: {}", it.rule, it.field, it.message)));
        }
        if let Source::File(source) = source
            && let Some(slip) = slips::in_patches(source, &unpatched, &object)
        {
            return Err(problem(&format!("{field}.{}", slip.field), slip.message));
        }
        Ok(object)
    }
}

fn linked(engine: &Engine, kind: Kind, raw: Value) -> Object {
    let namespace = sources::default_namespace(kind);
    engine.linked(Object::new(kind, raw, namespace, &ClusterInfo::default()))
}
