"""SavedModels of each kind: Keras, TensorFlow 2 with state, TensorFlow 1, and JAX inside TensorFlow."""

import jax
import keras
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf
from recording import DEFAULT_KEY, Named, drawn, given, in_session, saved_model, v1, weights
from tensorflow import Tensor as T

ROW, SEQUENCES = drawn(3), drawn((2, 3), (4, 2), 3)
jax.config.update("jax_traceback_in_locations_limit", 0)


@saved_model((DEFAULT_KEY, {"x": SEQUENCES}))
def keras_lstm(folder: str) -> None:
    keras.utils.set_random_seed(0)
    x = keras.Input((None, 3), name="x")
    layer = keras.layers.LSTM(2, return_sequences=True, dropout=0.2, recurrent_dropout=0.1)
    keras.Model(x, layer(x)).export(folder, verbose=False)


@saved_model(("push", {"x": ROW, "at": given(2, 0)}), ("query", {"x": ROW}))
def stateful(folder: str) -> None:
    model = tf.Module()
    model.rows, model.count, model.scale = tf.Variable(weights(3, 3)), tf.Variable(5), tf.Variable(weights(3))

    @tf.function(input_signature=[ROW.spec("x"), tf.TensorSpec([], tf.int32, "at")])
    def push(x: T, at: T) -> Named:
        before = model.count.read_value()
        if at > 0:
            model.rows.scatter_nd_update([[at]], x[None])
        for row in tf.range(2):
            model.rows[row, 1:].assign(model.rows[row, :2] * model.scale[1:])
            model.count.assign_add(row + 1)
        model.rows.scatter_sub(tf.IndexedSlices(x[None], [0]))
        return {"before": before, "after": model.count * 1}

    query = tf.function(lambda x: {"y": tf.gather(model.rows, [2, 0]) * x}, input_signature=[ROW.spec("x")])
    tf.saved_model.save(model, folder, {"push": push, "query": query})


@saved_model((DEFAULT_KEY, {"x": drawn(1, 70)}))
def sharded(folder: str) -> None:
    model = tf.Module()
    model.kernel, model.bias = tf.Variable(weights(70, 3)), tf.Variable(weights(3))
    serve = tf.function(lambda x: x @ model.kernel + model.bias, input_signature=[tf.TensorSpec([1, 70], name="x")])
    policy = tf.train.experimental.MaxShardSizePolicy(400)
    tf.saved_model.save(model, folder, serve, tf.saved_model.SaveOptions(experimental_sharding_callback=policy))


@saved_model((DEFAULT_KEY, {"x": SEQUENCES}))
def from_jax(folder: str) -> None:
    model = tf.Module()
    model.kernel = tf.Variable(weights(3, 2))
    function = jax2tf.convert(
        lambda kernel, x: jax.nn.softmax(x.reshape(-1, 3) @ kernel),
        polymorphic_shapes=[None, "b, t, 3"],
        native_serialization_platforms=("tpu", "cpu"),
        with_gradient=False,
    )
    serve = tf.function(lambda x: function(model.kernel, x), autograph=False, input_signature=[SEQUENCES.spec("x")])
    tf.saved_model.save(model, folder, serve)


@in_session(given([0, 4, 2], [1, 3]), saved=True, v1_control=True)
def version_1(ids: T) -> Named:
    halves, ramp = v1.fixed_size_partitioner(2), v1.random_uniform_initializer(seed=1)
    table = v1.get_variable("table", [5, 2], initializer=ramp, partitioner=halves, use_resource=False)
    total = v1.Variable(np.array([1, 2], np.float32), use_resource=False)
    rows = tf.nn.embedding_lookup(list(table), ids)
    is_training = v1.placeholder_with_default(False, [])
    rows = tf.cond(is_training, lambda: tf.linalg.sqrtm(rows), lambda: rows)
    return {"rows": rows, "total": v1.assign_add(total, tf.reduce_sum(rows, 0)) * 1}
