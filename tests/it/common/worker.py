"""Runs models on the LiteRT interpreter for the Rust tests: one JSON request per line in, one reply out.

A kernel may abort the process. The caller then reports what was on standard error, and starts another.
"""

import faulthandler
import json
import os
import sys

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np

try:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
except ImportError:  # An old release, under its old name.
    from tflite_runtime.interpreter import Interpreter, OpResolverType

SECONDS_PER_REQUEST = 300


def decode(array):
    return np.frombuffer(bytes.fromhex(array["hex"]), array["dtype"]).reshape(array["shape"])


def encode(array):
    array = np.asarray(array)
    return {"dtype": array.dtype.name, "shape": array.shape, "hex": array.tobytes().hex()}


def run_by_position(interpreter, inputs):
    details = interpreter.get_input_details()
    for detail, array in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape, strict=True)
    interpreter.allocate_tensors()
    for detail, array in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def run_by_name(interpreter, signature, inputs):
    runner = interpreter.get_signature_runner(signature["key"])
    outputs = runner(**dict(zip(signature["inputs"], inputs, strict=True)))
    return [outputs[name] for name in signature["outputs"]]


def left_by_xnnpack(interpreter):
    """The main subgraph's operators that no delegate partition covers, and the number of partitions."""
    operators = interpreter._get_ops_details()
    partitions = [op for op in operators if op["op_name"] == "DELEGATE"]
    originals = [op for op in operators if op["op_name"] != "DELEGATE"]
    producer = {tensor: op for op in originals for tensor in op["outputs"]}
    covered = set()
    for partition in partitions:
        pending = list(partition["outputs"])
        while pending:
            op = producer.get(pending.pop())
            if op and op["index"] not in covered:
                covered.add(op["index"])
                pending.extend(set(op["inputs"]) - set(partition["inputs"]))
    return {"left": [op["op_name"] for op in originals if op["index"] not in covered], "partitions": len(partitions)}


def serve(request):
    resolver = OpResolverType.AUTO if request["xnnpack"] else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(request["model"], experimental_op_resolver_type=resolver, num_threads=1)
    if not request["calls"]:
        interpreter.allocate_tensors()
        return left_by_xnnpack(interpreter)
    results = []
    for call in request["calls"]:
        inputs = [decode(array) for array in call["inputs"]]
        if call["signature"]:
            outputs = run_by_name(interpreter, call["signature"], inputs)
        else:
            outputs = run_by_position(interpreter, inputs)
        results.append([encode(output) for output in outputs])
    return results


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the runtime prints must not mix with the replies.
    for line in sys.stdin:
        faulthandler.dump_traceback_later(SECONDS_PER_REQUEST, exit=True)
        try:
            reply = {"Ok": serve(json.loads(line))}
        except Exception as error:
            reply = {"Err": f"{type(error).__name__}: {error}"}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
