"""Writes the small image classifier that the README and the docs convert, and sample inputs for it. Needs JAX."""

from pathlib import Path

import jax
import numpy as np

TESTDATA = Path(__file__).parent.parent / "testdata"
random = np.random.default_rng(0)


def weights(*shape: int) -> np.ndarray:
    return (random.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]) or 1)).astype(np.float32)


def classify(image: jax.Array) -> dict[str, jax.Array]:
    for channels in (8, 16):
        kernel = weights(3, 3, image.shape[-1], channels)
        image = jax.lax.conv_general_dilated(image, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        image = jax.nn.relu(image + 0.1 * weights(channels))
        image = jax.lax.reduce_window(image, -np.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return {"logits": image.reshape(1, -1) @ weights(256, 10) + weights(10)}


if __name__ == "__main__":
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    jax.config.update("jax_traceback_in_locations_limit", 1)
    exported = jax.export.export(jax.jit(classify))(jax.ShapeDtypeStruct((1, 16, 16, 3), np.float32))
    (TESTDATA / "classifier.mlirbc").write_bytes(exported.mlir_module_serialized)
    np.savez_compressed(TESTDATA / "classifier_samples.npz", image=random.random((8, 1, 16, 16, 3), np.float32))
