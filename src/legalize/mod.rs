//! Types, ranks and sizes.
