//! `machineguard policy test`: policies against example manifests, with no cluster and no cloud.

mod compare;
mod report;
mod run;
mod slips;
mod sources;

use std::path::{Path, PathBuf};

use machineguard_model::documents::Document;

use self::report::{CaseResult, Report};
use self::run::Runner;
use crate::manifests::ReadError;
use crate::manifests::policy_test::PolicyTest;
use crate::output::{self, Format};
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard policy test examples/policies
  machineguard policy test -o json size-limit-test.yaml

Exit status:
  0  every case passed
  1  a case failed
  2  a test could not be run, or a PATH holds none";

#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  machineguard policy test examples/policies")]
pub enum Command {
    /// Run policies against example manifests, and compare the findings with those expected
    Test(Args),
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files with a PolicyTest, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

pub async fn run(Command::Test(Args { paths, output }): Command) -> anyhow::Result<Status> {
    let mut report = Report::default();
    for test in sources::tests(&paths) {
        match test {
            Ok((file, document)) => run_test(&file, &document, &mut report).await,
            Err(error) => report.errors.push(error),
        }
    }
    report.errors.iter().for_each(output::error);
    output.print(&report)?;
    Ok(report.status())
}

async fn run_test(file: &str, document: &Document, report: &mut Report) {
    let error = |field: &str, cause: String| {
        let message = if field.is_empty() { cause } else { format!("{field}: {cause}") };
        ReadError::new(file, Some(document.position(field)), message)
    };
    let test = match PolicyTest::read(&document.value) {
        Ok(test) => test,
        Err(problem) => return report.errors.push(error(&problem.field, problem.message)),
    };
    let runner = match Runner::new(&test, Path::new(file).parent().unwrap_or(Path::new(""))) {
        Ok(runner) => runner,
        Err(problem) => return report.errors.push(error(&problem.field, problem.message)),
    };
    for (index, case) in test.cases.iter().enumerate() {
        let field = format!("cases[{index}]");
        match runner.run(case).await {
            Ok(mismatches) => {
                let line = document.position(&field).line;
                report.add(CaseResult::new(file, line, &case.name, mismatches));
            }
            Err(it) => report.errors.push(error(&format!("{field}.{}", it.field), it.message)),
        }
    }
}
