//! Lets work go on after a failure or a panic.

use std::panic::AssertUnwindSafe;

use anyhow::anyhow;
use futures::FutureExt;

/// Reports the first failure at the end, and counts the others.
#[derive(Default)]
pub struct Failures {
    first: Option<anyhow::Error>,
    others: usize,
}

impl Failures {
    pub fn add(&mut self, outcome: Result<(), impl Into<anyhow::Error>>) {
        match outcome.map_err(Into::into) {
            Ok(()) => {}
            Err(error) if self.first.is_none() => self.first = Some(error),
            Err(error) => {
                tracing::debug!(error = format!("{error:#}"), "another failure");
                self.others += 1;
            }
        }
    }

    pub fn into_result(self) -> anyhow::Result<()> {
        match (self.first, self.others) {
            (None, _) => Ok(()),
            (Some(first), 0) => Err(first),
            (Some(first), others) => Err(anyhow!("{first:#} (and {others} more)")),
        }
    }
}

impl<E: Into<anyhow::Error>> FromIterator<E> for Failures {
    fn from_iter<I: IntoIterator<Item = E>>(errors: I) -> Self {
        let mut failures = Self::default();
        errors.into_iter().for_each(|error| failures.add(Err(error)));
        failures
    }
}

/// Turns a panic, which the panic hook has logged, into an error.
pub async fn catch_panic<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("panicked")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_an_error() {
        let outcome = catch_panic::<()>(async { std::panic::resume_unwind(Box::new(())) }).await;
        assert_eq!(outcome.map_err(|error| error.to_string()), Err("panicked".to_owned()));
    }
}
