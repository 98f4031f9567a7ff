//! Typed questions to one account's cloud, for commands that ask once and exit.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use machineguard_cloud::Cloud;
use machineguard_engine::Engine;
use machineguard_model::Account;
use machineguard_model::aws::{Image, ImageScope, ImagesIn, MAX_LISTED_IMAGES};
use machineguard_model::facts::{Answer, Cause, Query, Question, Unknown};

/// Outlasts the first pauses that follow a failure, so that it does not fail the next question too.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Remembers every answer and failure, since most specs of a cluster ask the same.
pub(crate) struct Inquiry {
    cloud: Result<Arc<dyn Cloud>, Unknown>,
    answers: HashMap<Query, Result<Answer, Unknown>>,
}

impl Inquiry {
    /// With unusable credentials, every question fails for that reason.
    pub fn new(engine: &Engine, account: &Arc<Account>) -> Self {
        Self { cloud: engine.cloud(account), answers: HashMap::new() }
    }

    pub async fn find<Q: Question<Answer: Clone>>(
        &mut self,
        question: Q,
    ) -> Result<Option<Q::Answer>, Unknown> {
        let query = question.into();
        let answer = match self.answers.get(&query) {
            Some(known) => known.clone(),
            None => ask(&*self.cloud.clone()?, &query).await,
        };
        self.answers.insert(query, answer.clone());
        Ok(answer?.to::<Q>()?.as_deref().cloned())
    }

    /// For a question whose answer cannot be absent.
    pub async fn get<Q: Question<Answer: Clone>>(
        &mut self,
        question: Q,
    ) -> Result<Q::Answer, Unknown> {
        let absent = || Unknown::new(Cause::BadResponse, "the cloud gave no listing");
        self.find(question).await?.ok_or_else(absent)
    }

    /// The AMIs of a scope that should hold few.
    pub async fn amis(&mut self, scope: ImageScope) -> Result<Vec<Image>, Unknown> {
        let too_many =
            || Unknown::new(Cause::NotCovered, format!("more than {MAX_LISTED_IMAGES} AMIs match"));
        self.find(ImagesIn(scope)).await?.ok_or_else(too_many)
    }
}

async fn ask(cloud: &dyn Cloud, query: &Query) -> Result<Answer, Unknown> {
    match cloud.answer(query).await {
        Err(Unknown { cause: Cause::Throttled | Cause::Unavailable, .. }) => {
            tokio::time::sleep(RETRY_AFTER).await;
            cloud.answer(query).await
        }
        answer => answer,
    }
}
