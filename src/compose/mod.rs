//! Formulas that several readers share, built from graph ops.
