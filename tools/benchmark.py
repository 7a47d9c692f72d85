"""Times conversions and prints Markdown tables. Needs Linux with GNU time and cp; see docs/performance.md.

python tools/benchmark.py models PATH...   each model beside `cp`; PATH.weights, if there, goes to --weights
python tools/benchmark.py scaling          graphs of 20,000 and of 200,000 ops
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

TYPE = "tensor<4x8xf32>"


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


@dataclass
class Bench:
    binary: Path
    runs: int
    scratch: Path

    def measure(self, *command: str | Path) -> Cost:
        """Medians for a command that writes to `scratch / "out"`, after one run to fill the page cache."""
        costs = [self.measure_once(command) for _ in range(self.runs + 1)][1:]
        return Cost(*(statistics.median(column) for column in zip(*costs, strict=True)))

    def measure_once(self, command: tuple[str | Path, ...]) -> tuple[float, float, float]:
        output, usage = self.scratch / "out", self.scratch / "usage"
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        os.sync()  # Earlier writes on their way to the disk would slow this one.
        start = time.perf_counter()
        # A child of Python would start with Python's peak memory as its own.
        process = subprocess.Popen(["/usr/bin/time", "-f%M", "-o", usage, *command])
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
        return seconds, used.ru_utime + used.ru_stime, int(usage.read_text()) / 1000

    def convert(self, *arguments: str | Path) -> Cost:
        return self.measure(self.binary, "--quiet", *arguments, self.scratch / "out/model.tflite")


def models(bench: Bench, paths: list[Path]) -> None:
    print("| Input | MB | ms | CPU ms | `cp` ms | times `cp` | Peak MB |\n|---|--:|--:|--:|--:|--:|--:|")
    for path in (path for path in paths if path.suffix != ".weights"):
        weights = [file for file in [Path(f"{path}.weights")] if file.exists()]
        ours = bench.convert(*(f"--weights={file}" for file in weights), path)
        copy = bench.measure("cp", "-r", "--reflink=never", path, *weights, bench.scratch / "out")
        size = sum(file.stat().st_size for file in (bench.scratch / "out").rglob("*") if file.is_file())
        print(
            f"| {path} | {size / 1e6:.0f} | {ours.seconds * 1e3:.0f} | {ours.cpu_seconds * 1e3:.0f} "
            f"| {copy.seconds * 1e3:.0f} | {ours.seconds / copy.seconds:.1f} | {ours.peak_megabytes:.0f} |",
            flush=True,
        )


def function(name: str, lines: list[str], result: str) -> str:
    return "\n".join([f"func.func {name}(%v0: {TYPE}) -> {TYPE} {{", *lines, f"return {result} : {TYPE}", "}\n"])


def long_chain(ops: int) -> Iterator[str]:
    steps = ["tanh %v{0}", "add %v{0}, %v0", "sine %v{0}", "multiply %v{0}, %v0"]
    lines = [f"%v{i + 1} = stablehlo.{steps[i % 4].format(i)} : {TYPE}" for i in range(ops)]
    yield function("@main", lines, f"%v{ops}")


def wide_fan_out(ops: int) -> Iterator[str]:
    """One value with a third of the ops as its users, whose results a tree then joins."""
    leaves, lines = ops // 3, []
    for i in range(1, leaves + 1):
        lines.append(f"%c{i} = stablehlo.constant dense<{i}.5> : {TYPE}")
        lines.append(f"%m{i} = stablehlo.multiply %v0, %c{i} : {TYPE}")
        lines.append(f"%v{i} = stablehlo.sine %m{i} : {TYPE}")
    lines += [f"%v{leaves + i} = stablehlo.maximum %v{2 * i - 1}, %v{2 * i} : {TYPE}" for i in range(1, leaves)]
    yield function("@main", lines, f"%v{2 * leaves - 1}")


def many_functions(ops: int) -> Iterator[str]:
    count = ops // 2
    body = [f"%a = stablehlo.tanh %v0 : {TYPE}", f"%b = stablehlo.add %a, %v0 : {TYPE}"]
    calls = [f"%v{i + 1} = func.call @f{i}(%v{i}) : ({TYPE}) -> {TYPE}" for i in range(count)]
    yield function("@main", calls, f"%v{count}")
    yield from (function(f"private @f{i}", body, "%b") for i in range(count))


def scaling(bench: Bench) -> None:
    print(
        "| Graph | 20,000 ops, ms | 200,000 ops, ms | Ratio | Ratio of CPU time | Peak MB |\n|---|--:|--:|--:|--:|--:|"
    )

    def cost(graph: Callable[[int], Iterator[str]], ops: int) -> Cost:
        (bench.scratch / "graph.mlir").write_text("".join(graph(ops)))
        return bench.convert(bench.scratch / "graph.mlir")

    for graph in (long_chain, wide_fan_out, many_functions):
        small, large = cost(graph, 20_000), cost(graph, 200_000)
        print(
            f"| {graph.__name__.replace('_', ' ')} | {small.seconds * 1e3:.0f} | {large.seconds * 1e3:.0f} "
            f"| {large.seconds / small.seconds:.1f} | {large.cpu_seconds / small.cpu_seconds:.1f} "
            f"| {large.peak_megabytes:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["models", "scaling"])
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "target/release/hlo2tflite")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.bin.resolve(), arguments.runs, Path(scratch))
        if arguments.table == "models":
            models(bench, arguments.paths)
        else:
            scaling(bench)


if __name__ == "__main__":
    main()
