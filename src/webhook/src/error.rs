//! Why a request gets an HTTP error, which leaves the decision to the webhook's `failurePolicy`.

use axum::http::StatusCode;
use machineguard_model::memory::BODY_BYTES_IN_FLIGHT;
use tokio::task::JoinError;

use crate::admission_review::NotAReview;

/// An update carries the object twice, and the API server takes objects of up to 3 MiB.
pub(crate) const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error(transparent)]
    NotAReview(#[from] NotAReview),
    #[error("cannot read the body: {0}")]
    Unreadable(axum::Error),
    #[error("the body did not arrive in time")]
    TooSlow,
    #[error("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the bodies in flight are over the limit of {} MiB", BODY_BYTES_IN_FLIGHT >> 20)]
    TooManyBodies,
    #[error("too many reviews are waiting; try again")]
    Busy,
    #[error("machineguard failed on this review; see its log")]
    Panicked,
}

impl RequestError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::NotAReview(_) | Self::Unreadable(_) => StatusCode::BAD_REQUEST,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooManyBodies | Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Panicked => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl From<JoinError> for RequestError {
    fn from(_: JoinError) -> Self {
        Self::Panicked
    }
}
