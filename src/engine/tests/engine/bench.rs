//! An engine in the demo cluster, driven as the API server drives the webhook.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use machineguard_engine::{
    Ambient, Change, Clouds, ClusterView, Engine, FixedCluster, Request, Settings, Verdict,
    WaitLimit,
};
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::text::{one_line, shortened};
use machineguard_model::{
    ClusterInfo, Finding, Kind, MachineRecord, Object, Platform, Referents, Secret, SecretRef,
    Version, names,
};

use crate::fake_cloud::{FakeCloud, FakeProvider};
use crate::manifest::{CLUSTER, Manifest};

pub const CONTROLLER: &str = "system:serviceaccount:openshift-machine-api:machine-api-controllers";
/// Long enough that no test depends on the speed of its machine.
const AMPLE: Duration = Duration::from_secs(30);

pub struct Setup {
    pub cluster: ClusterInfo,
    pub settings: Settings,
    pub offline: bool,
}

impl Setup {
    pub fn new(platform: Platform) -> Self {
        let cluster = ClusterInfo {
            infra_id: Some(CLUSTER.to_owned()),
            platform: Some(platform),
            region: (platform == Platform::Aws).then(|| "us-east-1".to_owned()),
            version: Version::parse("4.22"),
            ..ClusterInfo::default()
        };
        Self { cluster, settings: Settings::default(), offline: false }
    }

    pub fn start(self) -> Bench {
        let cloud = Arc::new(FakeCloud::default());
        let provider =
            |platform| Arc::new(FakeProvider { platform, cloud: Arc::clone(&cloud) }) as _;
        let live =
            Clouds::Live { providers: Platform::ALL.map(provider).into(), ambient: Ambient::Never };
        let cluster = Arc::new(Cluster(Mutex::new(FixedCluster {
            info: Arc::new(self.cluster),
            ..FixedCluster::default()
        })));
        let engine = Engine::new(
            Arc::clone(&cluster) as _,
            if self.offline { Clouds::Offline } else { live },
            self.settings,
        );
        let bench = Bench {
            engine,
            cloud,
            cluster,
            user: "alice",
            timeout: AMPLE,
            started: Instant::now(),
            referents: Mutex::default(),
        };
        bench.put_secret("aws-cloud-credentials", "credentials", "valid");
        bench.put_secret("openstack-cloud-credentials", "clouds.yaml", "valid");
        bench.put_secret(names::WORKER_USER_DATA, "userData", "{}");
        bench.put_secret("jinja-user-data", "userData", "hostname: {{ v1.local_hostname }}");
        bench.put_secret("large-user-data", "userData", &"#".repeat(17_000));
        bench
    }
}

pub struct Bench {
    pub engine: Engine,
    pub cloud: Arc<FakeCloud>,
    pub user: &'static str,
    pub timeout: Duration,
    started: Instant,
    cluster: Arc<Cluster>,
    referents: Mutex<Referents>,
}

impl Bench {
    pub fn new(platform: Platform) -> Self {
        Setup::new(platform).start()
    }

    pub fn on_release(platform: Platform, version: &str) -> Self {
        let mut setup = Setup::new(platform);
        setup.cluster.version = Version::parse(version);
        setup.start()
    }

    /// Runs only the rules that need no cloud.
    pub fn offline(platform: Platform) -> Self {
        Setup { offline: true, ..Setup::new(platform) }.start()
    }

    pub fn put_secret(&self, name: &str, key: &str, value: &str) {
        self.put_secret_in(names::DEFAULT_NAMESPACE, name, key, value);
    }

    pub fn put_secret_in(&self, namespace: &str, name: &str, key: &str, value: &str) {
        let reference = SecretRef { namespace: namespace.to_owned(), name: name.to_owned() };
        let secret = Arc::new(Secret::from_iter([(key, value)]));
        self.cluster.0.lock().unwrap().secrets.get_or_insert_default().insert(reference, secret);
    }

    pub fn put_set(&self, set: &Manifest) {
        let set = Arc::new(self.read(set));
        self.cluster.0.lock().unwrap().sets.push(set);
    }

    pub fn put_machine(&self, machine: &Manifest) {
        let record = Arc::new(MachineRecord::of(&self.read(machine)));
        self.cluster.0.lock().unwrap().machines.push(record);
    }

    /// Stores objects that links lead through, each in place of its namesake.
    pub fn put_all(&self, manifests: &[Manifest]) {
        for Manifest { kind, raw, .. } in manifests {
            self.referents.lock().unwrap().insert(Arc::new(Referent::read(*kind, raw, "")));
        }
    }

    pub fn remove(&self, Manifest { kind, raw, .. }: &Manifest) {
        self.referents.lock().unwrap().remove(&Referent::read(*kind, raw, "").name);
    }

    pub fn read(&self, manifest: &Manifest) -> Object {
        Object::new(
            manifest.kind,
            manifest.raw.clone(),
            names::DEFAULT_NAMESPACE,
            &self.cluster.info(),
        )
        .linked(&*self.referents.lock().unwrap(), &self.cluster.info(), self.engine.now())
    }

    /// The object with its defaults.
    pub fn mutate(&self, manifest: &Manifest) -> Manifest {
        let (patch, _) = self.engine.mutate(&self.read(manifest), self.user);
        let mut stored = manifest.clone();
        json_patch::patch(&mut stored.raw, &patch).unwrap();
        stored
    }

    pub async fn create(&self, new: &Manifest) -> Outcome {
        self.review(&self.mutate(new), Change::Create, self.admission()).await
    }

    pub async fn update(&self, old: &Manifest, new: &Manifest) -> Outcome {
        self.review(new, Change::Update { old: &self.read(old) }, self.admission()).await
    }

    pub async fn delete(&self, old: &Manifest) -> Outcome {
        self.review(old, Change::Delete, self.admission()).await
    }

    /// Checks a stored object on fresh facts, which also fills the cache.
    pub async fn audit(&self, stored: &Manifest) -> Outcome {
        self.review(
            stored,
            Change::None,
            WaitLimit::Batch { since: Instant::now(), timeout: self.timeout },
        )
        .await
    }

    /// What follows the review of a stored object. Any cached fact will do.
    pub async fn dry_run(&self, stored: &Manifest) -> Outcome {
        let object = self.read(stored);
        let wait_limit = WaitLimit::Batch { since: self.started, timeout: self.timeout };
        let forecast = self.engine.forecast(&object, Change::None, wait_limit).await;
        Outcome {
            kind: stored.kind,
            verdict: self.engine.dry_run(&object, &forecast, wait_limit).await,
        }
    }

    /// What `check` adds for a file, which replaces `old`.
    pub fn check_file(&self, old: Option<&Manifest>, new: &Manifest) -> Outcome {
        let (old, namespaces) =
            (old.map(|old| self.read(old)), [names::DEFAULT_NAMESPACE.to_owned()]);
        Outcome::of(
            new.kind,
            machineguard_rules::manifest::evaluate(&self.read(new), old.as_ref(), &namespaces),
        )
    }

    /// Creates `base` with each patch of its providerSpec, and expects the findings beside it.
    pub async fn expect_of_new_specs(&self, base: &Manifest, cases: &[(impl AsRef<str>, &str)]) {
        let mut table = Table::default();
        for (patch, expected) in cases {
            table.row(
                patch.as_ref(),
                &self.create(&base.with_spec(patch.as_ref())).await,
                expected,
            );
        }
        table.finish();
    }

    /// As `expect_of_new_specs`, for edits of `old`.
    pub async fn expect_of_spec_edits(&self, old: &Manifest, cases: &[(&str, &str)]) {
        let mut table = Table::default();
        for (patch, expected) in cases {
            table.row(patch, &self.update(old, &old.with_spec(patch)).await, expected);
        }
        table.finish();
    }

    fn admission(&self) -> WaitLimit {
        WaitLimit::Admission { deadline: Instant::now() + self.timeout }
    }

    async fn review(
        &self,
        manifest: &Manifest,
        change: Change<'_>,
        wait_limit: WaitLimit,
    ) -> Outcome {
        let request = Request { object: &self.read(manifest), change, user: self.user };
        Outcome { kind: manifest.kind, verdict: self.engine.review(request, wait_limit).await }
    }
}

pub struct Outcome {
    kind: Kind,
    pub verdict: Verdict,
}

impl Outcome {
    pub fn of(kind: Kind, findings: Vec<Finding>) -> Self {
        Self { kind, verdict: Verdict { findings, ..Verdict::default() } }
    }

    /// `action rule field; …`, sorted. A field within the providerSpec is given relative to it.
    pub fn summary(&self) -> String {
        let prefix = self.kind.provider_field("") + ".";
        let mut lines = Vec::new();
        for finding in &self.verdict.findings {
            let field = finding.field.strip_prefix(&prefix).unwrap_or(&finding.field);
            lines.push(format!("{} {} {field}", finding.action.as_str(), finding.rule));
        }
        lines.sort();
        lines.join("; ")
    }

    /// Every finding and every unchecked field, with all that a user or the judge reads of it.
    fn in_full(&self) -> String {
        let findings = self.verdict.findings.iter().map(|finding| {
            format!("  {} {finding} <{}>\n", finding.action.as_str(), shortened(&finding.value, 60))
        });
        let was_asked =
            |cause| !matches!(cause, Cause::Offline | Cause::NotLoaded | Cause::Unlinked);
        let unchecked = self.verdict.unchecked.iter().filter(|it| was_asked(it.unknown.cause));
        let unchecked = unchecked.map(|it| {
            let cause = it.unknown.cause.as_str();
            format!("  unchecked [{}] {}: {} <{cause}>\n", it.rule, it.field, it.unknown)
        });
        findings.chain(unchecked).collect::<String>().replace(&self.kind.provider_field(""), "…")
    }
}

/// Reports every row that fails, not only the first, and holds the rows' wording in a snapshot.
#[derive(Default)]
#[must_use]
pub struct Table {
    complaints: Vec<String>,
    wording: String,
}

impl Table {
    pub fn row(&mut self, case: &str, outcome: &Outcome, expected: &str) {
        self.record(case, outcome);
        self.compare(case, outcome, expected);
    }

    /// With no snapshot, for a case that is not in the repository.
    pub fn compare(&mut self, case: &str, outcome: &Outcome, expected: &str) {
        let actual = outcome.summary();
        self.require(
            actual == expected,
            format!("{case}\n  expected: {expected}\n    actual: {actual}"),
        );
    }

    pub fn record(&mut self, case: &str, outcome: &Outcome) {
        let wording = outcome.in_full();
        if !wording.is_empty() {
            self.wording += &format!("{}\n{wording}", shortened(&one_line(case), 100));
        }
    }

    pub fn require(&mut self, holds: bool, complaint: String) {
        self.complaints.extend((!holds).then_some(complaint));
    }

    #[track_caller]
    pub fn finish(self) {
        thread_local!(static EARLIER_TABLES: Cell<u8> = const { Cell::new(0) });
        assert!(self.complaints.is_empty(), "\n{}", self.complaints.join("\n"));
        if self.wording.is_empty() {
            return;
        }
        let thread = std::thread::current();
        let (module, test) = thread.name().unwrap().split_once("::").unwrap();
        let name = match EARLIER_TABLES.replace(EARLIER_TABLES.get() + 1) {
            0 => test.to_owned(),
            earlier => format!("{test}-{}", earlier + 1),
        };
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(format!("snapshots/{module}"));
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, self.wording));
    }
}

/// A cluster whose Secrets, sets and Machines a test can change.
struct Cluster(Mutex<FixedCluster>);

impl ClusterView for Cluster {
    fn info(&self) -> Arc<ClusterInfo> {
        self.0.lock().unwrap().info()
    }

    fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>> {
        self.0.lock().unwrap().secret(secret)
    }

    fn ca_bundle(&self, _: Platform) -> Option<Arc<str>> {
        None
    }

    fn sets(&self, namespace: &str) -> Vec<Arc<Object>> {
        self.0.lock().unwrap().sets(namespace)
    }

    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        self.0.lock().unwrap().machines()
    }
}
