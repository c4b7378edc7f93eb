//! Tells the user what must be mended.

use std::collections::VecDeque;

const REMEMBERED: usize = 32;

/// Each worker finds the same problems, and the console shows each once.
#[derive(Default)]
pub struct Problems {
    shown: VecDeque<String>,
}

impl Problems {
    pub fn show(&mut self, problems: Vec<String>) {
        for problem in problems {
            if !self.shown.contains(&problem) {
                tracing::warn!("{problem}");
                self.shown.push_front(problem);
                self.shown.truncate(REMEMBERED);
            }
        }
    }
}
