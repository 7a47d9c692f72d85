"""The types of the command's report."""

from __future__ import annotations

from typing import TypedDict


class _Grid(TypedDict, total=False):
    scale: float
    zero_point: int


class Tensor(_Grid):
    """An input or output. None in `shape` is a dynamic size; a quantized one has a scale and a zero point."""

    name: str
    dtype: str
    shape: list[int | None]


class Signature(TypedDict):
    key: str
    inputs: list[Tensor]
    outputs: list[Tensor]


class Summary(TypedDict):
    bytes: int
    operators: int
    operator_counts: dict[str, int]
    min_runtime_version: str
    signatures: list[Signature]
    notes: list[str]
