//! Prints how each step or check went, as it ends.

use crate::logs::text::escaped;
use console::{StyledObject, style};
use meshdog_core::doctor::{Finding, Severity};
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

pub struct Findings {
    fails_on_stderr: bool,
    has_failed: bool,
}

impl Findings {
    /// A failed step is an error, for stderr; a failed check is part of a report.
    pub fn new(fails_on_stderr: bool) -> Self {
        Self { fails_on_stderr, has_failed: false }
    }

    pub fn ok(&self, topic: &str, text: impl Display) {
        print(io::stdout(), style("ok  ").green(), topic, text);
    }

    /// Something that the user should know, and may have meant.
    pub fn warn(&self, topic: &str, text: impl Display) {
        print(io::stdout(), style("note").yellow(), topic, text);
    }

    /// Something to mend. `text` says how.
    pub fn fail(&mut self, topic: &str, text: impl Display) {
        self.has_failed = true;
        match self.fails_on_stderr {
            true => print(io::stderr(), style("FAIL").for_stderr().red(), topic, text),
            false => print(io::stdout(), style("FAIL").red(), topic, text),
        }
    }

    pub fn extend(&mut self, findings: Vec<Finding>) {
        for Finding { severity, topic, text } in findings {
            match severity {
                Severity::Ok => self.ok(topic, text),
                Severity::Note => self.warn(topic, text),
                Severity::Failure => self.fail(topic, text),
            }
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(u8::from(self.has_failed))
    }
}

/// A reader that has left is no reason to stop an install half way.
fn print(mut to: impl Write, mark: StyledObject<&str>, topic: &str, text: impl Display) {
    let _ = writeln!(to, "{mark}  {topic:8}  {}", escaped(&format!("{text:#}")));
}
