//! What can be converted, as a page made from the readers' own tables and the kernel table.

use itertools::Itertools;

use crate::read;
use crate::tensor::DType;
use crate::tflite::Code;
use crate::tflite::kernels::kernel;

const INTRODUCTION: &str = "\
# Supported operations

`hlo2tflite ops` prints this page. An op that is not listed is refused by name, with its place in the
source. MHLO, VHLO and XLA HLO ops count as the StableHLO ops that they spell, and a composite that is
not listed converts through its decomposition.

Every op takes f32, f16, bf16, bool and 8 to 64-bit integers, as far as it is defined on them. f64
needs `--allow-f64-as-f32`. complex64 has arithmetic, data movement, sums and FFTs.
";

const BUILTINS: &str = "
## LiteRT builtins

Other element types are converted to the ones below and back, and higher ranks are folded. The
delegate columns tell whether one has the operator at all; `hlo2tflite inspect` tells whether it takes
a given instance.

| Builtin | Computes exactly on | XNNPACK | GPU |
|---|---|---|---|
";

/// The page, in Markdown.
pub fn page() -> String {
    let mlir = read::mlir::import::supported_ops();
    let family = |prefix: &str| {
        mlir.iter().filter_map(|op| op.strip_prefix(prefix)).map(String::from).collect()
    };
    let sections = [
        section("StableHLO", family("stablehlo.")),
        section("CHLO", family("chlo.")),
        section("Composites converted by their meaning", family("composite ")),
        section("Custom calls", family("custom_call ")),
        section("TensorFlow", read::tf::supported_ops()),
    ];
    let codes = (0..256).filter_map(|number| Code::try_from(number).ok());
    let rows = codes.sorted_by_key(|code| code.name()).filter_map(row);
    [INTRODUCTION, &sections.concat(), BUILTINS, &rows.collect::<String>()].concat()
}

fn section(title: &str, names: Vec<String>) -> String {
    let by_initial = names.iter().into_group_map_by(|name| name.chars().next());
    let lines = by_initial
        .into_iter()
        .sorted()
        .map(|(_, names)| format!("- `{}`\n", names.iter().join("`, `")));
    format!("\n## {title}\n\n{}", lines.collect::<String>())
}

fn row(code: Code) -> Option<String> {
    let kernel = kernel(code);
    let (takes, lacks): (Vec<_>, Vec<_>) =
        DType::ALL.into_iter().partition(|&dtype| kernel.current.types.contains(dtype));
    let types = if lacks == [DType::I4] { "any type".to_owned() } else { takes.iter().join(" ") };
    let [xnnpack, gpu] = [kernel.xnnpack, kernel.gpu].map(|has| if has { "yes" } else { "no" });
    (!takes.is_empty()).then(|| format!("| `{}` | {types} | {xnnpack} | {gpu} |\n", code.name()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_docs_hold_the_page() {
        let in_docs = include_str!("../docs/ops.md");
        assert!(in_docs.lines().eq(super::page().lines()), "run: cargo run -- ops > docs/ops.md");
    }
}
