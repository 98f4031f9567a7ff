//! The facts of one review. Once read, a fact stays as it is unless the review itself reloads it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use machineguard_model::facts::{
    Answer, Cause, Fact, FactId, Facts, Query, Unknown, size_of_contents,
};
use machineguard_model::{Account, MachineRecord, Object, Referents, Secret, SecretRef};

use crate::ClusterView;
use crate::cache::{FactCache, Key, Load, Loaded};
use crate::connections::{Connection, Connections, tenant_of};
use crate::view::names_instance;

/// Several times what a control plane across three zones asks.
const MAX_FACTS: usize = 128;
const MAX_QUERY_BYTES: usize = 4096;

/// What files would add to the cluster.
#[derive(Default)]
pub(crate) struct FileObjects {
    pub machines: Vec<Arc<MachineRecord>>,
    pub user_data: BTreeMap<SecretRef, Arc<Secret>>,
    pub referents: Referents,
}

pub(crate) struct ReviewFacts<'a> {
    cache: &'a Arc<FactCache>,
    connections: &'a Connections,
    view: &'a dyn ClusterView,
    files: &'a FileObjects,
    /// Of the reviewed object.
    namespace: Option<&'a str>,
    /// Cached answers from before this count as missing.
    oldest: Option<Instant>,
    now: Instant,
    accounts: Vec<(Arc<Account>, Connected)>,
    rows: Vec<Row>,
}

type Connected = Result<Arc<Connection>, Unknown>;

struct Row {
    account: Arc<Account>,
    connection: Arc<Connection>,
    key: Key,
    loaded: Option<Loaded>,
    /// This review is waiting for it.
    pending: bool,
    loads: u8,
    /// The last evaluation asked for it.
    is_wanted: bool,
}

/// The first load may join one that began too long ago to deny on. This bound ends the loop.
const MAX_LOADS_PER_FACT: u8 = 2;

/// For an answer that no row holds.
const NO_ROW: FactId = FactId(usize::MAX);

impl<'a> ReviewFacts<'a> {
    pub fn new(
        cache: &'a Arc<FactCache>,
        connections: &'a Connections,
        view: &'a dyn ClusterView,
        files: &'a FileObjects,
        namespace: Option<&'a str>,
        oldest: Option<Instant>,
    ) -> Self {
        Self {
            cache,
            connections,
            view,
            files,
            namespace,
            oldest,
            now: Instant::now(),
            accounts: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Starts loading what rules asked for in vain, and any of `evidence` from before `since`.
    pub fn request(&mut self, evidence: &[FactId], since: Instant) -> Vec<(FactId, Load)> {
        let mut loads = Vec::new();
        for (index, row) in self
            .rows
            .iter_mut()
            .enumerate()
            .filter(|(_, row)| !row.pending && row.loads < MAX_LOADS_PER_FACT)
        {
            if row
                .loaded
                .as_ref()
                .is_none_or(|loaded| loaded.asked < since && evidence.contains(&FactId(index)))
            {
                // After a miss, an answer that has arrived meanwhile is as good as any in the cache.
                let oldest = row.loaded.as_ref().map(|_| since).max(self.oldest);
                (row.loaded, row.pending, row.loads) = (None, true, row.loads + 1);
                let tenant = tenant_of(&row.account, self.namespace);
                let load = self.cache.load(tenant, &row.connection, &row.key, oldest);
                loads.push((FactId(index), load));
            }
        }
        loads
    }

    /// Before each evaluation, which may no longer need what an earlier one asked in case.
    pub fn forget_wants(&mut self) {
        self.rows.iter_mut().for_each(|row| row.is_wanted = false);
    }

    /// What the last evaluation still lacks.
    pub fn awaited(&self) -> impl Iterator<Item = &Query> {
        self.rows.iter().filter(|row| row.pending && row.is_wanted).map(|row| &row.key.query)
    }

    pub fn fill(&mut self, id: FactId, loaded: Loaded) {
        if let Some(row) = self.rows.get_mut(id.0) {
            (row.loaded, row.pending) = (Some(loaded), false);
        }
    }

    /// Marks what has not arrived as unknown.
    pub fn give_up(&mut self) {
        let late = Loaded::failed(Unknown::new(Cause::Timeout, "the cloud did not answer in time"));
        for row in &mut self.rows {
            row.loaded.get_or_insert_with(|| late.clone());
        }
    }

    /// When the oldest of `evidence` was confirmed.
    pub fn confirmed_at(&self, evidence: &[FactId]) -> Option<Instant> {
        let loaded = evidence.iter().filter_map(|id| self.rows.get(id.0)?.loaded.as_ref());
        loaded.filter(|loaded| loaded.answer.is_ok()).map(|loaded| loaded.at).min()
    }

    /// How many facts came from the cache, and how many did not.
    pub fn hits_and_misses(&self) -> (usize, usize) {
        let hits = self.rows.iter().filter(|row| row.loaded.is_some() && row.loads == 0).count();
        (hits, self.rows.len() - hits)
    }

    fn connection(&mut self, account: &Arc<Account>) -> Connected {
        if let Some((_, connection)) = self.accounts.iter().find(|(known, _)| known == account) {
            return connection.clone();
        }
        // A role may have a policy of half this size.
        let roles = account.identity().map_or(0, |identity| identity.roles.len());
        let connection = if size_of_contents(account) <= MAX_QUERY_BYTES * (1 + roles) {
            self.connections.get(account, tenant_of(account, self.namespace), self.view)
        } else {
            Err(too_much())
        };
        self.accounts.push((Arc::clone(account), connection.clone()));
        connection
    }

    fn row(&mut self, account: &Arc<Account>, query: Query) -> Result<usize, Unknown> {
        let is_same = |row: &Row| row.key.query == query && row.account == *account;
        if let Some(index) = self.rows.iter().position(is_same) {
            return Ok(index);
        }
        let connection = self.connection(account)?;
        let key = Key { connection: connection.id, query };
        if self.rows.len() >= MAX_FACTS || size_of_contents(&key) > MAX_QUERY_BYTES {
            return Err(too_much());
        }
        let loaded = self
            .cache
            .get(tenant_of(account, self.namespace), &key, self.now)
            .filter(|loaded| self.oldest.is_none_or(|oldest| loaded.at >= oldest));
        let account = Arc::clone(account);
        self.rows.push(Row {
            account,
            connection,
            key,
            loaded,
            pending: false,
            loads: 0,
            is_wanted: false,
        });
        Ok(self.rows.len() - 1)
    }
}

fn too_much() -> Unknown {
    Unknown::new(
        Cause::NotCovered,
        format!("one object may need at most {MAX_FACTS} look-ups of {MAX_QUERY_BYTES} bytes each"),
    )
}

impl Facts for ReviewFacts<'_> {
    fn ask(&mut self, account: &Arc<Account>, query: Query) -> (FactId, Result<Answer, Unknown>) {
        let is_optional = query.is_optional();
        let index = match self.row(account, query) {
            Ok(index) => index,
            Err(unknown) => return (NO_ROW, Err(unknown)),
        };
        let answer = self.rows.get_mut(index).and_then(|row| {
            row.is_wanted = true;
            Some(row.loaded.as_ref()?.answer.clone())
        });
        let unasked = || Err(Unknown::new(Cause::NotLoaded, "the cloud was not asked"));
        let answer = answer.unwrap_or_else(unasked);
        (FactId(index), answer.map_err(|unknown| Unknown { is_optional, ..unknown }))
    }

    fn place(&mut self, account: &Arc<Account>) -> String {
        self.connection(account).map(|connection| connection.cloud.place()).unwrap_or_default()
    }

    fn secret(&self, secret: &SecretRef) -> Fact<Arc<Secret>> {
        let written = self.files.user_data.get(secret).cloned();
        written.map_or_else(|| self.view.secret(secret), Fact::Found)
    }

    fn sets(&self, namespace: &str) -> Vec<Arc<Object>> {
        self.view.sets(namespace)
    }

    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        let mut machines = self.view.machines()?;
        machines.extend_from_slice(&self.files.machines);
        Ok(machines)
    }

    fn machines_with_instance(&self, id: &str) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        let mut machines = self.view.machines_with_instance(id)?;
        machines.extend(self.files.machines.iter().filter(|it| names_instance(it, id)).cloned());
        Ok(machines)
    }
}
