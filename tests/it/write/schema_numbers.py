"""Holds every number in schema/tflite.fbs against LiteRT's generated code, and prints how many it held."""

import re
import sys
from pathlib import Path

from ai_edge_litert import schema_py_generated as official

RENAMED = {"Activation": "ActivationFunctionType"}
SCALARS = {
    "bool": "Bool", "byte": "Int8", "int": "Int32", "uint": "Uint32", "long": "Int64", "ulong": "Uint64",
    "float": "Float32",
}  # fmt: skip


class Recorder:
    """Stands in for a flatbuffer builder, to learn a field's type, slot and default."""

    def __getattr__(self, method):
        return lambda slot, value, default: setattr(self, "seen", (method, slot, default))


def official_field(table, field):
    recorder = Recorder()
    getattr(official, f"{table}Add{field.title().replace('_', '')}")(recorder, 0)
    return recorder.seen


def main():
    text = re.sub(r"//.*", "", Path(sys.argv[1]).read_text())
    enums = {
        name: (base, re.findall(r"\w+", body))
        for name, base, body in re.findall(r"enum (\w+) : (\w+) \{(.*?)\}", text, re.S)
    }
    unions = {name: re.findall(r"(\w+):", body) for name, body in re.findall(r"union (\w+) \{(.*?)\}", text, re.S)}
    pairs = []
    for name, (_, members) in enums.items():
        pairs += [(m, n, getattr(getattr(official, RENAMED.get(name, name)), m)) for n, m in enumerate(members)]
    for name, members in unions.items():
        suffix = "Quantization" if name == "QuantizationDetails" else "Options"
        pairs += [(m, n, getattr(getattr(official, name), m + suffix)) for n, m in enumerate(members, 1)]
    for table, body in re.findall(r"table (\w+) \{(.*?)\}", text, re.S):
        slot = 0
        for field, kind, default in re.findall(r"(\w+): ([\w\[\]]+)(?: = (\w+))?;", body):
            slot += kind in unions  # Its tag takes a slot too.
            base, members = enums.get(kind, (kind, []))
            value = members.index(default) if default in members else int(default == "true" or default or 0)
            ours = (f"Prepend{SCALARS.get(base, 'UOffsetTRelative')}Slot", slot, value)
            if not field.startswith("unused_"):
                pairs.append((f"{table}.{field}", ours, official_field(table, field)))
            slot += 1
    wrong = [pair for pair in pairs if pair[1] != pair[2]]
    assert not wrong, wrong
    print(len(pairs))


if __name__ == "__main__":
    main()
