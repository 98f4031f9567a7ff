//! Lets work go on after a failure, and reports the first at the end.

use anyhow::anyhow;

#[derive(Default)]
pub struct Failures {
    first: Option<anyhow::Error>,
    others: usize,
}

impl Failures {
    pub fn note(&mut self, outcome: anyhow::Result<()>) {
        match outcome {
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
