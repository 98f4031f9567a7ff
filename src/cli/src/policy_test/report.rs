//! What a run of tests found, as text and in the shape of `-o json`. Pure.

use std::fmt;

use machineguard_model::text::{counted, one_line, quoted};
use serde::Serialize;

use super::compare::{Mismatches, Unchecked, WrongValue};
use crate::manifests::ReadError;
use crate::manifests::policy_test::Expected;
use crate::status::Status;

#[derive(Default, Serialize)]
pub struct Report {
    cases: Vec<CaseResult>,
    pub errors: Vec<ReadError>,
    summary: Summary,
}

#[derive(Default, Serialize)]
struct Summary {
    passed: usize,
    failed: usize,
}

#[derive(Serialize)]
pub struct CaseResult {
    file: String,
    line: usize,
    name: String,
    passed: bool,
    #[serde(flatten)]
    mismatches: Mismatches,
}

impl Report {
    pub fn add(&mut self, case: CaseResult) {
        *(if case.passed { &mut self.summary.passed } else { &mut self.summary.failed }) += 1;
        self.cases.push(case);
    }

    pub fn status(&self) -> Status {
        if self.errors.is_empty() {
            Status::fault_if(self.summary.failed > 0)
        } else {
            Status::Error
        }
    }
}

impl CaseResult {
    pub fn new(file: &str, line: usize, name: &str, mismatches: Mismatches) -> Self {
        let (file, name) = (file.to_owned(), name.to_owned());
        Self { file, line, name, passed: mismatches.is_empty(), mismatches }
    }

    fn details(&self) -> impl Iterator<Item = String> {
        let Mismatches { missing, unexpected, unchecked, provider_spec } = &self.mismatches;
        let missing = missing.iter().map(|it| format!("missing: {}", described(it)));
        let unexpected = unexpected.iter().map(|it| format!("unexpected: {}", described(it)));
        let unchecked = unchecked.iter().map(|Unchecked { rule, reason }| match rule.as_str() {
            "" => format!("not checked: {reason}"),
            _ => format!("not checked: [{rule}] {reason}"),
        });
        let values = provider_spec.iter().map(|WrongValue { field, expected, found }| {
            format!("providerSpec: {field} is {found}, not {expected}")
        });
        missing.chain(unexpected).chain(unchecked).chain(values)
    }
}

fn described(Expected { rule, action, field, message }: &Expected) -> String {
    let field = field.as_ref().map(|field| format!(" at {field}")).unwrap_or_default();
    let message = message.as_ref().map(|text| format!(": {}", quoted(text))).unwrap_or_default();
    format!("{action:?} [{rule}]{field}{message}")
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for case @ CaseResult { file, line, name, passed, .. } in &self.cases {
            let result = if *passed { "ok  " } else { "FAIL" };
            writeln!(out, "{result} {}:{line}: {}", one_line(file), one_line(name))?;
            case.details().try_for_each(|detail| writeln!(out, "       {}", one_line(&detail)))?;
        }
        let Summary { passed, failed } = self.summary;
        write!(out, "Ran {}: {passed} passed, {failed} failed.", counted(passed + failed, "case"))?;
        if !self.errors.is_empty() {
            write!(out, " {} could not be read.", counted(self.errors.len(), "input"))?;
        }
        writeln!(out)
    }
}
