//! Input formats, good and bad.
