//! A method of `Graph` for each common op, and for small compositions of them.

mod constants;
mod control;
mod elementwise;
mod movement;

pub use elementwise::Operand;
