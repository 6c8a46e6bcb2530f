#!/usr/bin/env python3
"""Time annotated programs beside gcc -O3, directives and the machine's ceilings."""

import argparse
import json
import sys
from pathlib import Path

import bundle
import measure
import report
import translation
from commands import exit_status, positive

HERE = Path(__file__).resolve().parent


def contender_names(text: str) -> list[str]:
    known = [contender.name for contender in measure.CONTENDERS]
    for name in text.split(","):
        if name not in known:
            raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(known)}")
    return text.split(",")


def parse_options() -> argparse.Namespace:
    tools = argparse.ArgumentParser(add_help=False)
    add = tools.add_argument
    add("--bin", type=Path, default=HERE.parent / "build/bin", help="has pemap-cc")
    add("--flag", action="append", default=[], help="one more flag for every compiler")
    add("--device", choices=["cuda", "emulator", "none"], help="as -fpemap-device=")

    repeats = argparse.ArgumentParser(add_help=False)
    repeats.add_argument("--repeat", type=positive, help="runs of each command")

    running = argparse.ArgumentParser(add_help=False, parents=[repeats])
    add = running.add_argument
    add("--small", action="store_true", help="do not pass the argument `large`")
    add("--arg", action="append", help="pass this argument in place of `large`")
    add("--only", type=contender_names, help="these contenders, beside serial")
    add("--timeout", type=positive, default=600, help="seconds for one run")
    add("--json", type=Path, help="also write every figure to this file")

    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    both = actions.add_parser("time", parents=[tools, running], help="build and run")
    build = actions.add_parser("build", parents=[tools], help="make a portable bundle")
    build.add_argument("-o", dest="bundle", type=Path, required=True)
    for action in (both, build):
        action.add_argument("sources", nargs="*", type=Path, help="files or folders")
    run = actions.add_parser("run", parents=[running], help="run a bundle")
    run.add_argument("bundle", nargs="?", type=Path, default=HERE)
    translate = actions.add_parser(
        "translation", parents=[tools, repeats], help="time pemap-cc itself"
    )
    translate.add_argument("source", nargs="?", type=Path)
    return parser.parse_args()


def run_bundle(folder: Path, options: argparse.Namespace) -> bool:
    settings = measure.Settings(
        arguments=options.arg or ([] if options.small else ["large"]),
        small=options.small,
        repeat=options.repeat or 3,
        timeout=options.timeout,
        only=options.only,
    )
    manifest = bundle.load(folder)
    machine = measure.measure_machine(folder, manifest, settings)
    print(report.machine_text(machine, manifest, settings), flush=True)
    results: list[measure.Result] = []
    for program in manifest.programs:
        first = len(results)
        for result in measure.measure_variants(folder, program, machine, settings):
            results.append(result)
            print(report.program_text(result, results[first], machine), flush=True)
    if options.json:
        figures = report.as_json(manifest, settings, machine, results)
        options.json.write_text(json.dumps(figures, indent=2) + "\n")
    return not any(row.failure for result in results for row in result.rows.values())


def act(options: argparse.Namespace, scratch: Path) -> bool:
    if options.action == "run":
        return run_bundle(options.bundle.resolve(), options)
    tools = bundle.Tools(options.bin.resolve(), options.device, options.flag)
    if options.action == "translation":
        print(translation.measure(tools, options.source, options.repeat or 21, scratch))
        return True
    folder = options.bundle.resolve() if options.action == "build" else scratch
    built = bundle.build(options.sources or [HERE / "programs"], folder, tools)
    return built if options.action == "build" else run_bundle(folder, options)


if __name__ == "__main__":
    sys.exit(exit_status("bench", act, parse_options()))
