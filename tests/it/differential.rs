//! Random graphs on LiteRT against the evaluator.
