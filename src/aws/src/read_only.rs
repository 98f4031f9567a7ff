//! machineguard's own credentials, for the look-ups that the stock credentials may not make.

use std::path::PathBuf;
use std::sync::Arc;

use machineguard_cloud::aws_credentials::Identity;
use machineguard_model::facts::{Cause, Unknown};
use tokio::sync::Mutex;

use crate::session::{Session, Settings};

pub(crate) struct ReadOnly {
    file: PathBuf,
    current: Mutex<Option<(Identity, Arc<Session>)>>,
}

impl ReadOnly {
    pub fn new(file: PathBuf) -> Self {
        Self { file, current: Mutex::default() }
    }

    /// Repeats a query that the session `refused` was not permitted to make. Where these
    /// credentials cannot be used for it, the query stays not permitted, with the reason added.
    pub async fn ask<T, Asking: Future<Output = Result<T, Unknown>>>(
        &self,
        ask: impl FnOnce(Arc<Session>) -> Asking,
        settings: &Settings,
        refused: &Session,
        refusal: &Unknown,
    ) -> Result<T, Unknown> {
        let still_refused =
            |reason: &str| Unknown::new(Cause::NotPermitted, format!("{refusal}, and {reason}"));
        let labelled = |unknown: Unknown| {
            Unknown::new(unknown.cause, format!("with the read-only credentials, {unknown}"))
        };

        let identity = self.read().await.map_err(|reason| still_refused(&reason))?;
        let session = self.session(identity, settings, refused).await.map_err(labelled)?;
        // Another account has other key pairs and profiles, and would call the spec's absent.
        let (ours, theirs) = tokio::join!(session.account_id(), refused.account_id());
        let (ours, theirs) = (ours.map_err(labelled)?, theirs?);
        if ours != theirs {
            return Err(still_refused(&format!(
                "the read-only credentials are for account {ours}, not {theirs}"
            )));
        }
        ask(session).await.map_err(labelled)
    }

    /// The file is a mounted Secret that may rotate, so it is read each time.
    async fn read(&self) -> Result<Identity, String> {
        let file = self.file.display();
        let contents = tokio::fs::read(&self.file)
            .await
            .map_err(|error| format!("{file} cannot be read: {error}"))?;
        Identity::from_file(&contents).map_err(|fault| format!("{file} {fault}"))
    }

    async fn session(
        &self,
        identity: Identity,
        settings: &Settings,
        refused: &Session,
    ) -> Result<Arc<Session>, Unknown> {
        let mut current = self.current.lock().await;
        if let Some((_, session)) = current.as_ref().filter(|(opened_as, _)| *opened_as == identity)
        {
            return Ok(Arc::clone(session));
        }
        let settings = Settings { region: Some(refused.region().clone()), ..settings.clone() };
        let session = Arc::new(Session::open(&settings, &identity, &[]).await?);
        *current = Some((identity, Arc::clone(&session)));
        Ok(session)
    }
}
