#!/usr/bin/env python3
"""Time inspections and executors on loops that go through index arrays."""

import argparse
import json
import statistics
import sys
from collections.abc import Mapping
from pathlib import Path

from commands import BenchError, call, exit_status, figures, positive

SOURCES = Path(__file__).resolve().parent / "irregular"
PROGRAMS = ("poisson3d", "shallow-water", "mesh-sweep")
SHORT_STEP_CELLS = 20_000


class Program:
    """Runs one program in several ways, which must all print the same."""

    def __init__(self, path: Path, repeat: int, scratch: Path) -> None:
        self.path, self.repeat, self.trace = path, repeat, scratch / "trace.json"
        self.outputs: dict[tuple[int, int], str] = {}

    def once(
        self, cells: int, steps: int, settings: Mapping[str, str], suffix: str = ""
    ) -> dict[str, float]:
        done = call([f"{self.path}{suffix}", str(cells), str(steps)], settings)
        expected = float(self.outputs.setdefault((cells, steps), done.stdout))
        if abs(float(done.stdout) - expected) > 1e-7 * abs(expected):
            raise BenchError(f"{self.path.name} prints another result with {settings}")
        return figures(done.stderr)

    def seconds(self, cells: int, steps: int, suffix: str = "", **settings: str) -> float:
        runs = [self.once(cells, steps, settings, suffix) for _ in range(self.repeat)]
        return min(run["seconds"] for run in runs)

    def traced(self, cells: int, names: tuple[str, ...], **settings: str) -> float:
        """The time, in two steps, of the host's slices that have these names."""
        self.once(cells, 2, {**settings, "PEMAP_TRACE": str(self.trace)})
        events = json.loads(self.trace.read_text())
        host = next(event["pid"] for event in events if event["name"].startswith("nest"))
        own = [event for event in events if event["pid"] == host and "dur" in event]
        return float(sum(e["dur"] for e in own if e["name"].startswith(names))) * 1e-6


def report_inspection(program: Program, cells: int, steps: int, target: str) -> None:
    """Gives medians of ratios within a turn, since a shared machine's speed drifts."""
    inspecting = ("check inspection",)
    turns = []
    for _ in range(program.repeat):
        plain = program.once(cells, steps, {}, "-plain")["seconds"]
        step = plain / steps
        together = program.traced(cells, inspecting, PEMAP_TARGET=target)
        alone = program.traced(cells, inspecting, PEMAP_TARGET=target, OMP_NUM_THREADS="1")
        auto = program.once(cells, steps, {})["seconds"]
        turns.append((step, together / step, alone / step, plain / auto))
    step, together, alone, gain = map(statistics.median, zip(*turns, strict=True))
    memory = [
        program.once(cells, 2, {"PEMAP_TARGET": "threads"}, suffix)["kilobytes"]
        for suffix in ("", "-plain")
    ]
    print(
        f"  {cells:9} cells: a step {step * 1000:.3f} ms; inspection {together:.1f}"
        f" steps, or {alone:.1f} on one thread, and"
        f" {(memory[0] - memory[1]) / 1024:.1f} MB; {steps} steps under auto"
        f" {gain:.2f}x plain"
    )


def report_device(program: Program, cells: int, steps: int) -> None:
    gpu = {"PEMAP_TARGET": "gpu"}
    merged, apart = (
        program.seconds(cells, 2, **gpu, PEMAP_MERGE_COPIES=merges) for merges in "10"
    )
    copying = ("upload", "download", "copy", "wait")
    moved, each = (
        min(
            program.traced(cells, copying, **gpu, PEMAP_MERGE_COPIES=merges)
            for _ in range(program.repeat)
        )
        for merges in "10"
    )
    print(
        f"  merged transfers {each / moved:.1f}x a copy for each block;"
        f" a region of two steps {apart / merged:.1f}x"
    )
    short = min(cells, SHORT_STEP_CELLS)
    replayed, walked = (
        program.seconds(short, 50 * steps, **gpu, PEMAP_REPLAY=how)
        for how in ("auto", "never")
    )
    print(f"  replayed executor {walked / replayed:.3f}x the table-driven one")


def build(options: argparse.Namespace, _: Path) -> bool:
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.program or PROGRAMS:
        source, program = SOURCES / f"{name}.c", options.folder / name
        device = f"-fpemap-device={options.device}"
        call([options.bin / "pemap-cc", "-O3", device, source, "-o", program])
        marks = options.bin.parent / "include"
        call(["cc", "-O3", "-I", marks, source, "-o", f"{program}-plain"])
    return True


def run(options: argparse.Namespace, scratch: Path) -> bool:
    for name in options.program or PROGRAMS:
        program = Program(options.folder.resolve() / name, options.repeat, scratch)
        print(name)
        for cells in (options.cells, 10 * options.cells):
            report_inspection(program, cells, options.steps, options.target)
        if options.gpu:
            report_device(program, options.cells, options.steps)
    return True


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(required=True)
    building = actions.add_parser("build", help="build the programs into a folder")
    building.add_argument("--bin", type=Path, default=SOURCES.parents[1] / "build/bin")
    building.add_argument("--device", choices=["cuda", "emulator", "none"], default="cuda")
    running = actions.add_parser("run", help="time the programs in that folder")
    running.add_argument(
        "--cells", type=positive, default=200_000, help="and ten times that"
    )
    running.add_argument("--steps", type=positive, default=100)
    running.add_argument("--repeat", type=positive, default=3, help="runs of each command")
    running.add_argument(
        "--target", choices=["threads", "gpu"], default="threads", help="to inspect for"
    )
    running.add_argument("--gpu", action="store_true", help="also time copies and replays")
    for action, function in ((building, build), (running, run)):
        action.add_argument("folder", type=Path)
        action.add_argument(
            "--program", action="append", choices=PROGRAMS, help="only this"
        )
        action.set_defaults(function=function)
    return parser.parse_args()


if __name__ == "__main__":
    chosen = parse_options()
    sys.exit(exit_status("irregular", chosen.function, chosen))
