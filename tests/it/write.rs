//! The written file.
