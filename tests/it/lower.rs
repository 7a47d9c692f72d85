//! General ops.
