//! A line that says what the command waits for, on a terminal only.

use std::env;
use std::io::{self, IsTerminal, Write};

const CLEAR_LINE: &str = "\r\x1b[K";

/// Erases its line when dropped.
pub struct Progress {
    visible: bool,
}

impl Progress {
    pub fn on_stderr() -> Self {
        let is_dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { visible: io::stderr().is_terminal() && !is_dumb }
    }

    pub fn show(&self, text: &str) {
        if self.visible {
            write!(io::stderr(), "{CLEAR_LINE}{text}").ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
