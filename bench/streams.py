#!/usr/bin/env python3
"""Time annotated variables beside hand-tuned streams and naive copies."""

import argparse
import statistics
import sys
from pathlib import Path

from commands import BenchError, call, figures

SOURCES = Path(__file__).resolve().parent / "streams"
WORKS = ("code_search", "pipeline")
VERSIONS = ("annotated", "tuned", "naive")


def build(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    for work in options.work or WORKS:
        for version in VERSIONS:
            flags = ["-O3", f"-fpemap-device={options.device}", f'-DWORK="{work}.h"']
            files: list[str | Path] = [
                SOURCES / f"{version}.cu",
                "-o",
                options.folder / f"{work}-{version}",
            ]
            call([options.bin / "pemap-c++", *flags, *files])


def run(options: argparse.Namespace) -> None:
    arguments = [] if options.small else ["large"]
    for work in options.work or WORKS:
        seconds: dict[str, list[float]] = {version: [] for version in VERSIONS}
        outputs = set()
        # In turns, so that a drift of the machine reaches all alike.
        for _ in range(options.repeat):
            for version in VERSIONS:
                done = call([options.folder.resolve() / f"{work}-{version}", *arguments])
                seconds[version].append(figures(done.stderr)["seconds"])
                outputs.add(done.stdout)
        if len(outputs) != 1:
            raise BenchError(f"the versions of {work} print different results")
        median = {version: statistics.median(times) for version, times in seconds.items()}
        print(work)
        for version, time in median.items():
            ratio = time / median["tuned"]
            print(f"  {version:9} {time * 1000:10.3f} ms {ratio:7.3f}x tuned's time")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(required=True)
    building = actions.add_parser("build", help="build the programs into a folder")
    building.add_argument("--bin", type=Path, default=SOURCES.parents[1] / "build/bin")
    building.add_argument("--device", choices=["cuda", "emulator"], default="cuda")
    running = actions.add_parser("run", help="time the programs in that folder")
    running.add_argument("--small", action="store_true", help="sizes for the emulator")
    running.add_argument(
        "--repeat", type=int, choices=range(1, 100), default=5, metavar="N"
    )
    for action, function in ((building, build), (running, run)):
        action.add_argument("folder", type=Path)
        action.add_argument("--work", action="append", choices=WORKS, help="only this")
        action.set_defaults(function=function)
    options = parser.parse_args()
    try:
        options.function(options)
    except (BenchError, OSError) as error:
        print(f"streams: error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
