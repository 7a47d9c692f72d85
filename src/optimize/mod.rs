//! Layout, fusion and algebra.
