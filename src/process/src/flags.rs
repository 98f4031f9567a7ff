//! Flags, and parsers of flags, that both binaries have.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "AWS")]
pub struct CloudArgs {
    /// The projected token for STS web identity. A path inside a Secret is never read
    /// [default: /var/run/secrets/openshift/serviceaccount/token]
    #[arg(long, env = "MACHINEGUARD_AWS_WEB_IDENTITY_TOKEN_FILE", value_name = "FILE")]
    pub aws_web_identity_token_file: Option<PathBuf>,

    /// Credentials of our own, for the queries that a spec's credentials may not make
    #[arg(long, env = "MACHINEGUARD_AWS_READ_ONLY_CREDENTIALS", value_name = "FILE")]
    pub aws_read_only_credentials: Option<PathBuf>,
}

const LONGEST_DURATION: Duration = Duration::from_secs(366 * 24 * 60 * 60);

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = if text == "0" { Some(jiff::SignedDuration::ZERO) } else { text.parse().ok() };
    let duration = signed.and_then(|signed| Duration::try_from(signed).ok());
    duration
        .filter(|duration| *duration <= LONGEST_DURATION)
        .ok_or("expected a duration of up to a year, such as 500ms, 3s, 5m or 48h")
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "expected an address and port, such as 127.0.0.1:8443 or [::]:8443")
}
