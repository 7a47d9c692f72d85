//! Runs the `hlo2tflite` binary.

use std::path::Path;
use std::process::Command;

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub fn hlo2tflite() -> Command {
    Command::new(env!("CARGO_BIN_EXE_hlo2tflite"))
}

/// Runs it in `folder`. `arguments` are split at white space.
pub fn hlo2tflite_in(folder: impl AsRef<Path>, arguments: &str) -> Outcome {
    Outcome::of(hlo2tflite().current_dir(folder.as_ref()).args(arguments.split_whitespace()))
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Self { status: output.status.code(), stdout: output.stdout, stderr }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0, "")
    }

    /// Asserts the status, and that standard error holds `message`.
    #[track_caller]
    pub fn exits(self, status: i32, message: &str) -> Self {
        let as_wanted = self.status == Some(status) && self.stderr.contains(message);
        assert!(
            as_wanted,
            "wanted {status} and {message:?}, got {:?} and\n{}{}",
            self.status,
            self.stderr,
            self.text()
        );
        self
    }

    /// Standard output.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}
