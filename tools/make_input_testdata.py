"""Writes testdata/inputs: small programs in every form that JAX and MLIR save, with JAX's answers.

python tools/make_input_testdata.py    # needs jax
"""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

FOLDER = Path(__file__).resolve().parent.parent / "testdata/inputs"
RANDOM = np.random.default_rng(0)

# One release for each version of the container, and for each change to an op's properties.
RELEASES = ("0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.1.0", "1.8.0", "1.20.0", "1.27.4")

CONSTANTS = """
func.func @main(%x: tensor<3x!quant.uniform<u8:f32, 0.5:100>>, %gain: tensor<2x2xf32>) -> (
    tensor<3xf32>, tensor<2x2xf32>, tensor<11xi1>, tensor<3xi1>, tensor<20xi1>, tensor<3xi8>,
    tensor<2xf32>, tensor<2xf32>, tensor<2xi64>, tensor<2x2xui32>) {
  %real = stablehlo.uniform_dequantize %x : (tensor<3x!quant.uniform<u8:f32, 0.5:100>>) -> tensor<3xf32>
  %q = stablehlo.constant() {value = dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>}
      : () -> tensor<2x2x!quant.uniform<i8<-127:127>:f32:1, {0.5:1, 0.25}>>
  %w = stablehlo.uniform_dequantize %q
      : (tensor<2x2x!quant.uniform<i8<-127:127>:f32:1, {0.5:1, 0.25}>>) -> tensor<2x2xf32>
  %scaled = stablehlo.multiply %w, %gain : tensor<2x2xf32>
  %bits = stablehlo.constant dense<[1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 1]> : tensor<11xi1>
  %few = stablehlo.constant dense<[true, false, false]> : tensor<3xi1>
  %all = stablehlo.constant dense<true> : tensor<20xi1>
  %i4 = stablehlo.constant dense<[-8, -1, 7]> : tensor<3xi4>
  %nibbles = stablehlo.convert %i4 : (tensor<3xi4>) -> tensor<3xi8>
  %bf16 = stablehlo.constant dense<[1.5, -2.0]> : tensor<2xbf16>
  %halves = stablehlo.convert %bf16 : (tensor<2xbf16>) -> tensor<2xf32>
  %complex = stablehlo.constant dense<[(1.0, 2.0), (3.0, -4.0)]> : tensor<2xcomplex<f32>>
  %imaginary = stablehlo.imag %complex : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
  %wide = stablehlo.constant dense<[-9223372036854775808, 9007199254740993]> : tensor<2xi64>
  %splat = stablehlo.constant dense<4294967295> : tensor<2x2xui32>
  return %real, %scaled, %bits, %few, %all, %nibbles, %halves, %imaginary, %wide, %splat
      : tensor<3xf32>, tensor<2x2xf32>, tensor<11xi1>, tensor<3xi1>, tensor<20xi1>, tensor<3xi8>,
        tensor<2xf32>, tensor<2xf32>, tensor<2xi64>, tensor<2x2xui32>
}
"""

RESOURCE = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<weights> : tensor<2xf32>
  %y = mhlo.multiply %x, %w : tensor<2xf32>
  %z = "mhlo.compare"(%y, %x) {comparison_direction = #mhlo<comparison_direction GT>}
      : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
  %r = stablehlo.select %z, %y, %x : tensor<2xi1>, tensor<2xf32>
  return %r : tensor<2xf32>
}
{-#
  dialect_resources: { builtin: { weights: "0x40000000000000400000003F" } }
#-}
"""


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def write(name: str, contents: str | bytes) -> None:
    path = FOLDER / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)


def write_answers(name: str, function: Callable[..., Any], *inputs: Any) -> None:
    groups = {"in": jax.tree.leaves(inputs), "out": jax.tree.leaves(jax.jit(function)(*inputs))}
    arrays: dict[str, Any] = {f"{side}{i}": array for side, group in groups.items() for i, array in enumerate(group)}
    np.savez_compressed(FOLDER / name, **arrays)


def raw_bytecode(text: str) -> bytes:
    with mlir.make_ir_context():
        stream = io.BytesIO()
        ir.Module.parse(text).operation.write_bytecode(stream)
        return stream.getvalue()


def write_forms(name: str, text: str, releases: tuple[str, ...]) -> None:
    write(f"{name}/pretty.mlir", text)
    for release in releases:
        artifact = stablehlo.serialize_portable_artifact_str(text, release)
        write(f"{name}/v{release}.mlirbc", artifact)
    write(f"{name}/raw.mlirbc", stablehlo.deserialize_portable_artifact_str(artifact))
    with mlir.make_ir_context():
        write(f"{name}/vhlo.mlir", str(ir.Module.parse(artifact)))


def tour() -> None:
    """Ops whose attributes each form spells differently, with no two attributes alike."""
    kernel, matrix = normal(3, 2, 2, 4), normal(2, 4, 26)

    def function(image: jax.Array, ids: jax.Array) -> tuple[jax.Array, ...]:
        layouts = ("NCHW", "HWIO", "NHWC")
        x = lax.conv_general_dilated(image, kernel, (2, 1), ((1, 2), (0, 1)), (1, 1), (1, 2), layouts, 2)
        pooled = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 3, 1), (1, 1, 2, 1), "SAME")
        rows = jnp.einsum("bhwc,bck->bkh", pooled, matrix)[:, 1:9:3]
        table = lax.pad(rows[0].T[::-1], 0.5, ((1, 0, 0), (0, 2, 1)))
        scattered = table.at[ids].add(jnp.tanh(table[ids[::-1]]))
        looped = lax.fori_loop(0, ids[0], lambda i, total: total * 0.5 + i, rows)
        branch = lax.cond(ids[1] > 1, jnp.exp, lambda value: -value, rows)
        window = lax.dynamic_slice(table, (ids[0], ids[1]), (2, 3))
        joined = jnp.concatenate([window, jnp.sort(window, axis=0)], axis=1)
        return scattered, looped, branch, joined, jnp.argmax(rows, axis=1), jnp.abs(jnp.fft.rfft(image[0, 0, 0, :4]))

    inputs = normal(2, 4, 6, 5), np.array([2, 3, 0], np.int32)
    exported, lowered = jax.export.export(jax.jit(function))(*inputs), jax.jit(function).lower(*inputs)
    write_forms("tour", exported.mlir_module(), RELEASES)
    with mlir.make_ir_context():
        write(
            "tour/generic.mlir", ir.Module.parse(exported.mlir_module()).operation.get_asm(print_generic_op_form=True)
        )
    write("tour/exported.jaxexport", bytes(exported.serialize()))
    write("tour/module.hlo.pb", lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    write_answers("tour.npz", function, *inputs)


def compiled() -> None:
    """XLA's optimized HLO, with fusions, layouts and bitcasts."""
    weights = normal(5, 3, 4)

    def function(x: jax.Array) -> tuple[jax.Array, ...]:
        y = jnp.tanh(x.transpose(2, 0, 1) + weights)
        return y.reshape(15, 4).T.reshape(2, 30) * 2, jnp.sum(y.transpose(1, 2, 0), axis=1)

    x = normal(3, 4, 5)
    module = jax.jit(function).lower(x).compile().runtime_executable().hlo_modules()[0]
    write("compiled.hlo.pb", module.as_serialized_hlo_module_proto())
    write_answers("compiled.npz", function, x)


def exports() -> None:
    def named(batch: dict[str, jax.Array], unused: jax.Array, scale: jax.Array) -> dict[str, jax.Array]:
        return {"sum": batch["a"] + batch["b"], "scaled": batch["a"] * scale}

    def by_platform(x: jax.Array) -> jax.Array:
        return lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x - 1)

    def sharded(x: jax.Array) -> jax.Array:
        mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("data",))
        return lax.with_sharding_constraint(x + 1, jax.NamedSharding(mesh, jax.P("data")))

    def export(function: Callable[..., Any], *inputs: Any, **options: Any) -> jax.export.Exported:
        return jax.export.export(jax.jit(function), **options)(*inputs)

    pair, scalar = jax.ShapeDtypeStruct((2,), np.float32), jax.ShapeDtypeStruct((), np.float32)
    rows, ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b,2"), np.float32), np.zeros(3, np.int32)
    write("named.jaxexport", bytes(export(named, {"a": pair, "b": pair}, ids, scalar).serialize()))
    write("symbolic.jaxexport", bytes(export(named, {"a": rows, "b": rows}, ids, scalar).serialize()))
    write("platforms.jaxexport", bytes(export(by_platform, pair, platforms=("tpu", "cpu")).serialize()))
    write("sharded.jaxexport", bytes(export(sharded, pair).serialize()))
    write("sharded.mlir", jax.jit(sharded).lower(pair).as_text())
    write("sharded.mlirbc", raw_bytecode(jax.jit(sharded).lower(pair).as_text()))


def weights() -> None:
    def dense(params: dict[str, dict[str, jax.Array]], x: jax.Array) -> jax.Array:
        return x @ params["Dense_0"]["kernel"] + params["Dense_0"]["bias"]

    kernel, bias = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([10, 20, 30], np.float32)
    lowered = jax.jit(dense).lower({"Dense_0": {"kernel": kernel, "bias": bias}}, normal(1, 2))
    write("dense.mlir", lowered.as_text(debug_info=True))
    write("dense.hlo.pb", lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    by_name: dict[str, Any] = {"Dense_0/kernel": np.asfortranarray(kernel), "Dense_0/bias": bias.astype(np.float64)}
    np.savez(FOLDER / "by_name.npz", **by_name)
    np.savez_compressed(FOLDER / "in_order.npz", bias, kernel)

    large = np.arange(300, dtype=np.float32)
    with jax._src.config.embedded_constants_max_bytes(1024):
        lowered = jax.jit(lambda x: x + large).lower(np.float32(0))
    write("hoisted.mlir", lowered.as_text())
    write("hoisted.hlo.pb", lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    np.savez_compressed(FOLDER / "hoisted.npz", large)


def main() -> None:
    # Keeps this machine's folders out of the locations, and every constant in the module.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    jax.config.update("jax_embedded_constants_max_bytes", -1)
    tour()
    compiled()
    exports()
    weights()
    write_forms("constants", CONSTANTS, RELEASES[-1:])
    write("resource/pretty.mlir", RESOURCE)
    write("resource/raw.mlirbc", raw_bytecode(RESOURCE))


if __name__ == "__main__":
    main()
