"""Runs a program in TensorFlow, and saves it beside its inputs and outputs.

NAME.npz holds arrays named RUN/SIGNATURE/in/NAME and RUN/SIGNATURE/out/NAME, in the order of the runs.
"""

import inspect
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import meta_graph

v1 = tf.compat.v1
Named = dict[str, Any]
Writer = Callable[[Path], None]
WRITERS: dict[str, Writer] = {}
DEFAULT_KEY = "serving_default"


@dataclass
class Input:
    """The values of an input in the first and the second run. A size that differs is dynamic."""

    runs: Sequence[np.ndarray]

    def spec(self, name: str) -> tf.TensorSpec:
        first, second = self.runs
        shape = [a if a == b else None for a, b in zip(first.shape, second.shape, strict=True)]
        return tf.TensorSpec(shape, first.dtype, name)


def given(first: Any, second: Any, dtype: Any = np.int32) -> Input:
    return Input([np.array(first, dtype), np.array(second, dtype)])


def drawn(*sizes: int | tuple[int, int], low: float = -2, high: float = 2, dtype: Any = np.float32) -> Input:
    """Random numbers. A pair of sizes stands for a dynamic one."""
    shapes = [[size if isinstance(size, int) else size[run] for size in sizes] for run in range(2)]
    random = np.random.default_rng([*shapes[0], abs(round(10 * low)), abs(round(10 * high))])
    return Input([np.asarray(random.uniform(low, high, shape)).astype(dtype) for shape in shapes])


def weights(*shape: int) -> np.ndarray:
    return drawn(*shape, low=-0.7, high=0.7).runs[0]


def save_runs(path: Path, runs: list[tuple[str, Named, Named]]) -> None:
    arrays: Named = {}
    for number, (key, *sides) in enumerate(runs):
        for side, named in zip(("in", "out"), sides, strict=True):
            arrays |= {f"{number}/{key}/{side}/{name}": np.array(array, order="C") for name, array in named.items()}
    np.savez_compressed(path.with_suffix(".npz"), **arrays)


def in_session(
    *inputs: Input, saved: bool = False, v1_control: bool = False, also_text: bool = False
) -> Callable[[Any], None]:
    """Registers a function from placeholders to named outputs, as a GraphDef or a TensorFlow 1 SavedModel."""

    def register(body: Callable[..., Named]) -> None:
        def write(path: Path) -> None:
            (v1.disable_control_flow_v2 if v1_control else v1.enable_control_flow_v2)()
            named = dict(zip(inspect.signature(body).parameters, inputs, strict=True))
            with tf.Graph().as_default() as graph, v1.Session() as session:
                fed = {name: v1.placeholder(x.runs[0].dtype, x.spec(name).shape, name) for name, x in named.items()}
                with tf.name_scope("n"):
                    results = body(**fed)
                fetched = {name: tf.identity(y, name) for name, y in flatten(results).items()}
                assert all(y.op.name == name for name, y in fetched.items()), "an output has an input's name"
                if saved:
                    session.run(v1.global_variables_initializer())
                    shutil.rmtree(path, ignore_errors=True)
                    v1.saved_model.simple_save(session, str(path), fed, fetched)
                else:
                    meta = v1.MetaGraphDef(graph_def=graph.as_graph_def())
                    meta_graph.strip_graph_default_valued_attrs(meta)
                    meta.graph_def.ClearField("debug_info")
                    path.with_suffix(".pb").write_bytes(meta.graph_def.SerializeToString(deterministic=True))
                    if also_text:
                        path.with_suffix(".pbtxt").write_text(str(meta.graph_def))
                feeds = [{name: x.runs[run] for name, x in named.items()} for run in range(2)]
                answers = [session.run(fetched, {fed[name]: x for name, x in feed.items()}) for feed in feeds]
            save_runs(path, [(DEFAULT_KEY, *run) for run in zip(feeds, answers, strict=True)])
            v1.enable_control_flow_v2()

        WRITERS[body.__name__] = write

    return register


def flatten(results: Named) -> Named:
    """Numbers the members of each list or tuple."""
    flat: Named = {}
    for name, result in results.items():
        is_list = isinstance(result, list | tuple)
        flat |= {f"{name}_{index}": y for index, y in enumerate(result)} if is_list else {name: result}
    return flat


def saved_model(*calls: tuple[str, dict[str, Input]]) -> Callable[[Any], None]:
    """Registers a function that saves a model in a folder, and the signatures to call with their inputs."""

    def register(save: Callable[[str], None]) -> None:
        def write(path: Path) -> None:
            shutil.rmtree(path, ignore_errors=True)
            save(str(path))
            (path / "fingerprint.pb").unlink()
            loaded, runs = tf.saved_model.load(str(path)), []
            for run in range(2):
                for key, inputs in calls:
                    feed = {name: x.runs[run] for name, x in inputs.items()}
                    runs.append((key, feed, loaded.signatures[key](**feed)))
            save_runs(path, runs)

        WRITERS[save.__name__] = write

    return register
