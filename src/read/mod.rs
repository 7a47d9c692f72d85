//! Bytes to a program, recognised by content.
