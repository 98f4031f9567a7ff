//! Posts reviews to a webhook as fast as it admits them. `tests/bench` runs it.
//!
//! h2load repeats one body and reads no reply, and wrk has no HTTP/2.

mod client;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::Parser;
use futures::future::try_join_all;
use hyper::Uri;
use serde::{Deserialize, Serialize};

use client::{Client, Protocol};

/// Each review has a number of this width in its place.
const MARK: &str = "@@@@@@@@@@";

/// Reads an AdmissionReview from standard input, and prints what it measured as JSON.
#[derive(Parser)]
struct Args {
    url: Uri,
    /// The CA of the webhook's certificate
    #[arg(long)]
    ca: PathBuf,
    #[arg(long)]
    http: Protocol,
    /// Each has one review in flight
    #[arg(long)]
    connections: usize,
    #[arg(long)]
    milliseconds: u64,
}

#[derive(Default, Serialize)]
struct Outcome {
    /// Of each review.
    microseconds: Vec<u128>,
    /// The first that any reply had.
    warning: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    response: Response,
}

#[derive(Deserialize)]
struct Response {
    uid: String,
    allowed: bool,
    #[serde(default)]
    warnings: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let review = std::io::read_to_string(std::io::stdin())?;
    let parts = Vec::from_iter(review.split(MARK));
    let tls = client::tls(&args.ca, args.http)?;
    let connect = |_| Client::connect(&args.url, &tls, args.http);
    let clients = try_join_all((0..args.connections).map(connect)).await?;

    let (end, sent) = (Instant::now() + Duration::from_millis(args.milliseconds), Cell::new(0));
    let mut all = Outcome::default();
    for one in
        try_join_all(clients.into_iter().map(|it| post_until(end, it, &parts, &sent))).await?
    {
        all.microseconds.extend(one.microseconds);
        all.warning = all.warning.or(one.warning);
    }
    println!("{}", serde_json::to_string(&all)?);
    Ok(())
}

async fn post_until(
    end: Instant,
    mut client: Client,
    parts: &[&str],
    sent: &Cell<u32>,
) -> anyhow::Result<Outcome> {
    let mut outcome = Outcome::default();
    while Instant::now() < end {
        let number = format!("{:01$}", sent.replace(sent.get() + 1), MARK.len());
        let (review, start) = (parts.join(&number), Instant::now());
        let body = client.post(review).await?;
        outcome.microseconds.push(start.elapsed().as_micros());
        let Reply { response } = serde_json::from_slice(&body)?;
        let is_admitted = response.allowed && response.uid.contains(&number);
        ensure!(is_admitted, "review {number} got {}", String::from_utf8_lossy(&body));
        outcome.warning = outcome.warning.or(response.warnings.into_iter().next());
    }
    Ok(outcome)
}
