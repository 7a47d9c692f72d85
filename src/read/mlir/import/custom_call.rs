//! The custom calls of JAX and XLA.

use super::site::Site;
use super::table::Import::{Many, One};
use super::table::{self, Family, IDENTITY, Import, Table};
use super::{composite, contraction, random, reduction, sizes, top_k};
use crate::compose::linalg::{self, Triangular};
use crate::compose::special;
use crate::error::{Error, Result, unsupported};
use crate::graph::Value;
use crate::op::{Reduction, Unary};
use crate::read::mlir::text;
use crate::read::mlir::tree::{Attribute, Attributes};
use crate::tensor::DType;

pub(super) const OPS: Table = &[("custom_call", Many(custom_call))];

pub(super) const TARGETS: Table = &[
    ("ApproxTopK", Many(top_k::approximate)),
    ("LayoutConstraint", IDENTITY),
    ("Sharding", IDENTITY),
    ("TopK", Many(|site| top_k::first(site, site.shape(0)?.pop().unwrap_or(0.into())))),
    ("annotate_device_placement", IDENTITY),
    (
        "cpu_digamma_ffi",
        One(|site| site.leading().and_then(|([x], _)| special::digamma(site.g, x))),
    ),
    ("cpu_lgamma_ffi", One(|site| site.leading().and_then(|([x], _)| special::lgamma(site.g, x)))),
    ("lapack_sgetrf_ffi", Many(lu)),
    ("lapack_spotrf_ffi", Many(cholesky)),
    ("lapack_strsm_ffi", One(triangular_solve)),
    ("mark_tensor", One(composite::mark)),
    ("mhlo.erf", Import::Unary(Unary::Erf)),
    ("mhlo.tan", Import::Unary(Unary::Tan)),
    ("mhlo.topk", Many(mhlo_top_k)),
    (sizes::ASSERTION, Many(sizes::assertion)),
    ("stablehlo.dynamic_approx_top_k", Many(top_k::approximate)),
    ("stablehlo.dynamic_reduce_window", Many(reduction::dynamic_reduce_window)),
    ("stablehlo.dynamic_rng_bit_generator", Many(random::bits)),
    ("stablehlo.dynamic_top_k", Many(top_k::dynamic)),
    ("xla.sdy.FuncResultSharding", IDENTITY),
];

fn custom_call(site: &Site) -> Result<Vec<Value>> {
    let target = site.attributes.string("call_target_name")?;
    table::find(Family::CustomCall, target).ok_or_else(|| unknown(target))?.build(site)
}

fn unknown(target: &str) -> Error {
    let advice = match target {
        _ if target.contains("callback") => {
            "remove jax.debug.print and other callbacks into Python"
        }
        _ if target.starts_with("lapack_") => {
            "compute the decomposition outside the model; of LAPACK, only float32 Cholesky, LU and \
             triangular solves convert"
        }
        _ if ["cu", "__cu", "__gpu", "tpu_", "mosaic", "triton"]
            .iter()
            .any(|p| target.starts_with(p)) =>
        {
            "export for the CPU, without Pallas kernels: jax.export.export(f, platforms=['cpu'])"
        }
        _ => "write this part with the framework's own operations",
    };
    unsupported!("LiteRT has no kernel for this custom call").advise(advice)
}

impl Site<'_> {
    /// A custom call's options, which may be a dictionary or the text of one.
    pub fn config(&self) -> Result<Attributes> {
        let keys = ["mhlo.backend_config", "mhlo.attributes", "backend_config"];
        let config = match keys.iter().find_map(|key| self.attributes.get(key)) {
            Some(Attribute::String(text)) if !text.is_empty() => Some(text::parse_attribute(text)?),
            other => other.cloned(),
        };
        Ok(if let Some(Attribute::Dictionary(entries)) = config {
            entries
        } else {
            Attributes::default()
        })
    }

    /// Whether a LAPACK option is this letter.
    fn has_letter(&self, key: &str, letter: u8) -> Result<bool> {
        Ok(self.config()?.int(key)? == i64::from(letter))
    }
}

fn mhlo_top_k(site: &Site) -> Result<Vec<Value>> {
    let site = Site { attributes: site.config()?, ..site.clone() };
    top_k::first(&site, site.attributes.index("k")?.into())
}

/// LAPACK's status is 0 unless the matrix is not positive definite.
fn cholesky(site: &Site) -> Result<Vec<Value>> {
    let (g, factor) = (site.g, contraction::cholesky(site, site.has_letter("uplo", b'L')?)?);
    let matrix = [g.rank(factor) - 2, g.rank(factor) - 1];
    let failed = g.not(g.op(Unary::IsFinite, &[factor])?)?;
    site.as_results(&[factor, g.reduce_away(Reduction::Max, failed, &matrix)?])
}

/// LAPACK counts rows from 1. JAX asks of its status only that it is not negative.
fn lu(site: &Site) -> Result<Vec<Value>> {
    let (g, ([a], _)) = (site.g, site.leading()?);
    let (factors, pivots) = linalg::lu(g, a)?;
    let status = g.filled(DType::I32, &g.shape(a)[..g.rank(a) - 2], 0.0)?;
    site.as_results(&[factors, g.add(pivots, 1)?, status])
}

fn triangular_solve(site: &Site) -> Result<Value> {
    let (g, ([a, b], rest)) = (site.g, site.leading()?);
    let system = Triangular {
        left: site.has_letter("side", b'L')?,
        lower: site.has_letter("uplo", b'L')?,
        unit_diagonal: site.has_letter("diag", b'U')?,
        transposed: !site.has_letter("trans_x", b'N')?,
    };
    // Older exports pass a factor for `b`; dynamic ones end with the result's shape.
    let factor = rest.iter().find(|&&x| g.dtype(x).is_float());
    let b = factor.map_or(Ok(b), |&factor| g.mul(b, factor))?;
    linalg::triangular_solve(g, a, b, system)
}
