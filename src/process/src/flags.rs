//! Flags, and parsers of flags, that both binaries have.

use std::env;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{Arg, ArgAction, Command, FromArgMatches};
use jiff::{Span, SpanRelativeTo};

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

/// Reads the process's arguments. Exits if they are wrong, or ask for help.
pub fn parse<T: FromArgMatches>(command: Command) -> T {
    let command = command
        .mut_args(without_false_variable)
        .mut_subcommands(|subcommand| subcommand.mut_args(without_false_variable));
    T::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

/// clap takes a switch whose variable says `no` for one that was given, and so for a conflict.
fn without_false_variable(flag: Arg) -> Arg {
    let value = flag.get_env().and_then(env::var_os);
    let value = value.map(|it| BoolishValueParser::new().parse_ref(&Command::default(), None, &it));
    match (flag.get_action(), value) {
        (ArgAction::SetTrue, Some(Ok(false))) => flag.env(None),
        _ => flag,
    }
}

const LONGEST_DURATION: Duration = Duration::from_secs(366 * 24 * 60 * 60);

/// For a wait or an interval. The limit keeps a deadline from overflowing.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = unlimited_duration(text).ok().filter(|duration| *duration <= LONGEST_DURATION);
    duration.ok_or("expected a duration of up to a year, such as 500ms, 3s, 5m or 48h")
}

/// For an age that is only compared. A day is 24 hours.
pub fn unlimited_duration(text: &str) -> Result<Duration, &'static str> {
    let span = if text == "0" { Ok(Span::new()) } else { text.parse() };
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| "expected a duration such as 12h, 7d or 4w")
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "expected an address and port, such as 127.0.0.1:8443 or [::]:8443")
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 60 * 60);

    #[test]
    fn units_up_to_hours_mean_what_they_do_to_a_clock() {
        let longest = ["8784h", "31622400s", "31622400000000000ns"];
        let usual = ["0s", "-0s", "500ms", "1.5h", "0.0000001m", "1h 30m", "01:30:00", "PT5M"];
        for text in usual.into_iter().chain(longest) {
            let expected = text.parse::<SignedDuration>().unwrap().unsigned_abs();
            assert_eq!(duration(text), Ok(expected), "{text}");
        }
        assert_eq!(duration("0"), Ok(Duration::ZERO));
    }

    #[test]
    fn days_and_weeks_are_taken_and_only_an_age_may_pass_a_year() {
        assert_eq!(["7d", "1w", "P7D"].map(duration), [Ok(7 * DAY); 3]);
        assert!(duration("367d").is_err());
        assert_eq!(unlimited_duration("520w"), Ok(3640 * DAY));
        for text in ["", "7", "-1s", "1d ago", "1mo", "1y", "99999999999999999999d"] {
            assert!(unlimited_duration(text).is_err(), "{text}");
        }
    }
}
