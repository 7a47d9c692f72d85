//! Notes and the progress bar, on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::error::Printable;
use crate::progress::{Progress, Stage};

/// Work that is over sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(400);

pub struct Console<'a> {
    quiet: bool,
    print_after: &'a [Stage],
    started: Instant,
    bar: ProgressBar,
}

impl<'a> Console<'a> {
    pub fn new(quiet: bool, print_after: &'a [Stage]) -> Self {
        Self { quiet, print_after, started: Instant::now(), bar: ProgressBar::hidden() }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn report(&self, text: &str, is_failure: bool) {
        if is_failure || !self.quiet {
            self.bar.suspend(|| say(text));
        }
    }

    fn shows_bars(&self) -> bool {
        !self.quiet && io::stderr().is_terminal()
    }
}

impl Progress for Console<'_> {
    fn start(&self, task: &str, total: u64) {
        if self.shows_bars()
            && let Ok(style) = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {eta}")
        {
            self.bar.set_style(style);
            self.bar.set_message(task.to_owned());
            self.bar.set_length(total);
            self.bar.reset();
        }
    }

    fn advance(&self, units: u64) {
        if self.bar.length().is_some() {
            if self.bar.is_hidden() && self.elapsed() > PATIENCE {
                self.bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            self.bar.inc(units);
        }
    }

    fn note(&self, message: &str) {
        if !self.quiet {
            let lines = message.lines().map(Printable);
            self.bar.suspend(|| say(&format!("note: {}", itertools::join(lines, "\n      "))));
        }
    }

    fn after(&self, stage: Stage, graph: &dyn Display) {
        if self.print_after.contains(&stage) {
            let heading = format!("// after {stage:?}").to_lowercase();
            self.bar.suspend(|| say(&format!("{heading}\n{graph}")));
        }
    }
}

impl Drop for Console<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// A line on standard error. If even that fails, there is no one left to tell.
pub fn say(text: &str) {
    writeln!(io::stderr(), "{text}").ok();
}

pub fn is_colourful() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
