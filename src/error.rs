//! What can go wrong, and where in the user's program.

use std::fmt::{self, Display, Write as _};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a conversion wrote nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written. `action` is a verb: "read", "write".
    #[error("cannot {action} {}: {source}", Printable(&path.to_string_lossy()))]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// The options contradict each other or the model.
    #[error("{}", Printable(.0))]
    Usage(String),
    /// The input is corrupt, ill-formed or past a stated limit.
    #[error("{0}")]
    Invalid(Box<Problem>),
    /// The input is well-formed, but these parts of it have no exact equivalent in LiteRT.
    #[error("{}", itertools::join(.0, "\n"))]
    Unsupported(Vec<Problem>),
}

impl Error {
    pub fn io(action: &'static str, path: impl Into<PathBuf>, source: io::Error) -> Self {
        Self::Io { action, path: path.into(), source }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(Box::new(Problem::new(message)))
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::Unsupported(vec![Problem::new(message)])
    }

    /// Places the problems that have no location yet.
    #[must_use]
    pub fn at(mut self, location: &Location) -> Self {
        for problem in self.problems_mut().iter_mut().filter(|p| p.location.is_unknown()) {
            problem.location = location.clone();
        }
        self
    }

    /// Says what the user can do about it.
    #[must_use]
    pub fn advise(mut self, advice: impl Into<String>) -> Self {
        let advice = advice.into();
        for problem in self.problems_mut() {
            problem.advice.get_or_insert_with(|| advice.clone());
        }
        self
    }

    /// Puts `what` before each message, as in "what: message".
    #[must_use]
    pub fn within(mut self, what: impl Display) -> Self {
        for problem in self.problems_mut() {
            problem.message = format!("{what}: {}", problem.message);
        }
        self
    }

    pub fn problems(&self) -> &[Problem] {
        match self {
            Self::Invalid(problem) => std::slice::from_ref(problem),
            Self::Unsupported(problems) => problems,
            Self::Io { .. } | Self::Usage(_) => &[],
        }
    }

    fn problems_mut(&mut self) -> &mut [Problem] {
        match self {
            Self::Invalid(problem) => std::slice::from_mut(problem),
            Self::Unsupported(problems) => problems,
            Self::Io { .. } | Self::Usage(_) => &mut [],
        }
    }
}

/// `Error::invalid(format!(...))`.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::error::Error::invalid(format!($($message)+)) };
}

/// `Error::unsupported(format!(...))`.
macro_rules! unsupported {
    ($($message:tt)+) => { $crate::error::Error::unsupported(format!($($message)+)) };
}

/// Returns `Error::Invalid` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

pub(crate) use {ensure, invalid, unsupported};

/// One fault in the input.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    pub location: Location,
    pub advice: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: Location::default(), advice: None }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Printable(&self.message))?;
        if !self.location.is_unknown() {
            write!(f, "\n  at {}", self.location)?;
        }
        for (index, line) in self.advice.iter().flat_map(|advice| advice.lines()).enumerate() {
            write!(f, "\n  {} {}", if index == 0 { "help:" } else { "     " }, Printable(line))?;
        }
        Ok(())
    }
}

/// Gathers unsupported ops, so that one run reports them all.
#[derive(Debug, Default)]
pub struct Refusals(Vec<Problem>);

impl Refusals {
    /// Keeps an `Unsupported` error for later and gives `None`. Other errors pass through.
    pub fn absorb<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Error::Unsupported(problems)) => {
                self.0.extend(problems);
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::Unsupported(self.0)) }
    }
}

/// Where an op comes from. Cheap to clone; the default is "unknown".
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// A node's name, or a framework's scope such as `jit(main)/Dense_0/dot_general`.
    pub name: Option<Arc<str>>,
    pub file: Option<Arc<str>>,
    /// Counted from 1; 0 when unknown.
    pub line: u32,
    pub column: u32,
}

impl Location {
    pub fn named(name: impl Into<Arc<str>>) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    pub fn is_unknown(&self) -> bool {
        self.name.is_none() && self.file.is_none() && self.line == 0
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), 0) => write!(f, "{}", Printable(file))?,
            (Some(file), line) => write!(f, "{}:{line}", Printable(file))?,
            (None, 0) => return write!(f, "{}", Printable(self.name.as_deref().unwrap_or("?"))),
            (None, line) => write!(f, "line {line}")?,
        }
        if self.column > 0 {
            write!(f, ":{}", self.column)?;
        }
        self.name.iter().try_for_each(|name| write!(f, " ({})", Printable(name)))
    }
}

/// Displays text from a model with its control characters escaped, so it cannot drive a terminal.
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders_text {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}
