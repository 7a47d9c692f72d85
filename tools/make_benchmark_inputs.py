"""Writes one network of dense layers in every input form, for tools/benchmark.py. Needs JAX and TensorFlow.

python tools/make_benchmark_inputs.py FOLDER [--layers 16]
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

WIDTH = 1024
INPUT = jax.ShapeDtypeStruct((1, WIDTH), np.float32)


def network(weights: Sequence[Any], x: Any, tanh: Any = jax.numpy.tanh) -> Any:
    """Each matrix is [in, out], so the converter has to transpose all of them."""
    for matrix in weights:
        x = tanh(x @ matrix)
    return x


def write_from_jax(folder: Path, weights: list[Any]) -> None:
    jax.config.update("jax_embedded_constants_max_bytes", -1)
    whole = jax.jit(lambda x: network(weights, x))
    exported, lowered = jax.export.export(whole)(INPUT), whole.lower(INPUT)
    (folder / "jax_export").write_bytes(exported.serialize())
    (folder / "bytecode").write_bytes(exported.mlir_module_serialized)
    (folder / "hlo_proto").write_bytes(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    text = lowered.as_text()
    (folder / "hex_text").write_text(text)
    for matrix in weights:
        decimal = ",".join(f"[{','.join(f'{value:.8e}' for value in row)}]" for row in matrix.tolist())
        text = text.replace(f'"0x{matrix.tobytes().hex().upper()}"', f"[{decimal}]")
    (folder / "decimal_text").write_text(text)

    module = jax.export.export(jax.jit(network))(weights, INPUT).mlir_module_serialized
    (folder / "safetensors").write_bytes(module)
    data, size = b"".join(matrix.tobytes() for matrix in weights), weights[0].nbytes
    entries = {
        i: {"dtype": "F32", "shape": matrix.shape, "data_offsets": [i * size, (i + 1) * size]}
        for i, matrix in enumerate(weights)
    }
    header = json.dumps(entries).encode()
    (folder / "safetensors.weights").write_bytes(len(header).to_bytes(8, "little") + header + data)
    export = folder / "export_directory"
    export.mkdir(exist_ok=True)
    (export / "serving_default.mlirbc").write_bytes(module)
    (export / "params.bin").write_bytes(data)
    places = [{"arg_index": i, "offset": i * size} for i in range(len(weights))]
    (export / "weights_metadata.json").write_text(json.dumps({"signatures": {"serving_default": places}}))


def write_from_tensorflow(folder: Path, weights: list[Any]) -> None:
    module = tf.Module()
    module.weights = [tf.Variable(matrix) for matrix in weights]
    function = tf.function(lambda x: network(module.weights, x, tf.tanh))
    concrete = function.get_concrete_function(tf.TensorSpec(INPUT.shape))
    tf.saved_model.save(module, str(folder / "saved_model"), signatures=concrete)
    graph = convert_variables_to_constants_v2(concrete).graph.as_graph_def()
    (folder / "graph_def").write_bytes(graph.SerializeToString())
    (folder / "pbtxt").write_text(str(graph))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--layers", type=int, default=16, help="of 4 MiB each")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    weights = [random.standard_normal((WIDTH, WIDTH), np.float32) / 32 for _ in range(arguments.layers)]
    write_from_jax(arguments.folder, weights)
    write_from_tensorflow(arguments.folder, weights)


if __name__ == "__main__":
    main()
