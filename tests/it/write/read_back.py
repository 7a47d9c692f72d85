"""Prints what LiteRT's own generated reader finds in a .tflite file."""

import sys
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

model = schema.ModelT.InitFromPackedBuf(Path(sys.argv[1]).read_bytes())
print("version", model.version)
for graph in model.subgraphs:
    for tensor in graph.tensors:
        data = model.buffers[tensor.buffer].data
        signature = None if tensor.shapeSignature is None else tensor.shapeSignature.tolist()
        print(
            "tensor",
            tensor.name.decode(),
            tensor.type,
            tensor.shape.tolist(),
            signature,
            0 if data is None else len(data),
        )
    for operator in graph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        options = {name: value for name, value in vars(operator.builtinOptions).items() if value}
        print("operator", code.builtinCode, code.deprecatedBuiltinCode, code.version, operator.inputs.tolist(), options)
for signature in model.signatureDefs:
    names = [(entry.name.decode(), entry.tensorIndex) for entry in signature.inputs + signature.outputs]
    print("signature", signature.signatureKey.decode(), names)
for entry in model.metadata:
    print("metadata", entry.name.decode(), model.buffers[entry.buffer].data.tobytes().rstrip(b"\0").decode())
