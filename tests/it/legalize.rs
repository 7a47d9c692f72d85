//! Types, ranks and run-time sizes.
