//! Runs a look-up on answers of its own, for work that must not use the admission cache.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use machineguard_model::facts::{Answer, Cause, CloudFacts, Query, Question, Unknown};

use crate::Cloud;

/// Of one account. Every answer and failure is kept, since most specs of a cluster ask the same.
#[derive(Default)]
pub struct FreshFacts {
    known: HashMap<Query, Result<Answer, Unknown>>,
    missing: HashSet<Query>,
}

impl FreshFacts {
    /// Repeats `look_up` until `cloud` has answered all that it asks.
    pub async fn resolve<T>(&mut self, cloud: &dyn Cloud, look_up: impl Fn(&mut Self) -> T) -> T {
        loop {
            let result = look_up(self);
            if self.missing.is_empty() {
                return result;
            }
            drop(result);
            let asked = Vec::from_iter(self.missing.drain());
            let answers = join_all(asked.iter().map(|query| cloud.answer(query))).await;
            self.known.extend(asked.into_iter().zip(answers));
        }
    }
}

impl CloudFacts for FreshFacts {
    type Error = Unknown;

    fn find<Q: Question>(
        &mut self,
        _: &str,
        question: Q,
    ) -> Result<Option<Arc<Q::Answer>>, Unknown> {
        let query = question.into();
        if let Some(answer) = self.known.get(&query) {
            return answer.clone()?.to::<Q>();
        }
        self.missing.insert(query);
        Err(Unknown::new(Cause::NotLoaded, "the cloud was not asked"))
    }

    fn leave_unchecked(&mut self, _: &str, unknown: Unknown) -> Unknown {
        unknown
    }
}
