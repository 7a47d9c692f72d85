//! Quantization: of programs that arrive with it, and of float ones on request.

use crate::error::Result;
use crate::graph::Program;
use crate::options::Options;
use crate::progress::Progress;

/// Brings the ways in which programs spell quantization to one form. It runs before `simplify`.
pub fn recognize(_program: &mut Program) -> Result<()> {
    Ok(())
}

pub fn quantize(
    _program: &mut Program,
    _options: &Options,
    _progress: &dyn Progress,
) -> Result<()> {
    Ok(())
}
