//! Questions to one account's cloud, for commands that ask once and exit.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use machineguard_cloud::{Cloud, FreshFacts};
use machineguard_engine::Engine;
use machineguard_model::Account;
use machineguard_model::facts::{Answer, Cause, CloudFacts, Query, Question, Unknown};

/// Outlasts the first pauses that follow a failure, so that it does not fail the next question too.
const RETRY: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(1);

pub(crate) struct AccountFacts {
    cloud: Retrying,
    answers: FreshFacts,
}

impl AccountFacts {
    pub fn new(engine: &Engine, account: &Arc<Account>) -> Self {
        Self { cloud: Retrying(engine.cloud(account)), answers: FreshFacts::default() }
    }

    /// Every question fails for this reason.
    pub fn without_cloud(why: Unknown) -> Self {
        Self { cloud: Retrying(Err(why)), answers: FreshFacts::default() }
    }

    pub async fn resolve<T>(&mut self, look_up: impl Fn(&mut FreshFacts) -> T) -> T {
        self.answers.resolve(&self.cloud, look_up).await
    }

    pub async fn find<Q: Question<Answer: Clone>>(
        &mut self,
        question: Q,
    ) -> Result<Option<Q::Answer>, Unknown> {
        Ok(self.resolve(|facts| facts.find("", question.clone())).await?.as_deref().cloned())
    }

    /// For a question whose answer cannot be absent.
    pub async fn get<Q: Question<Answer: Clone>>(
        &mut self,
        question: Q,
    ) -> Result<Q::Answer, Unknown> {
        self.resolve(|facts| facts.need("", question.clone())).await.map(Arc::unwrap_or_clone)
    }
}

/// Equal for the accounts that are one, whichever credentials lead there.
pub(crate) async fn locate(engine: &Engine, account: &Arc<Account>) -> Result<String, Unknown> {
    let cloud = engine.cloud(account)?;
    let unrecorded = || Unknown::new(Cause::NotCovered, "the inventory does not have the account");
    match cloud.compute() {
        Some(compute) => compute.location().await,
        None => cloud.recorded_location().ok_or_else(unrecorded),
    }
}

/// With unusable credentials, every question fails for that reason.
struct Retrying(Result<Arc<dyn Cloud>, Unknown>);

#[async_trait]
impl Cloud for Retrying {
    async fn answer(&self, query: &Query) -> Result<Answer, Unknown> {
        let cloud = self.0.clone()?;
        let may_pass =
            |failure: &Unknown| matches!(failure.cause, Cause::Throttled | Cause::Unavailable);
        (|| cloud.answer(query)).retry(RETRY).when(may_pass).await
    }

    fn place(&self) -> String {
        self.0.as_ref().map(|cloud| cloud.place()).unwrap_or_default()
    }
}
