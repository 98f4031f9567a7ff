//! The exit statuses that all commands share.

use std::process::ExitCode;

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success,
    /// No fault was found, but not everything was examined.
    Incomplete,
    /// What the command looks for, such as a denial or an orphan.
    Fault,
    /// The command could not run, or could not read what its answer needs.
    Error,
}

impl Status {
    pub fn fault_if(has_fault: bool) -> Self {
        if has_fault { Self::Fault } else { Self::Success }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Success => 0,
            Status::Fault => 1,
            Status::Error => 2,
            Status::Incomplete => 3,
        })
    }
}
