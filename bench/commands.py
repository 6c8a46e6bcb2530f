"""Runs one command and times it."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class BenchError(Exception):
    """A failure that its message explains."""


class ExitError(BenchError):
    """A command's status was not 0. A negative one is a signal's number."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Finished:
    stdout: str
    stderr: str
    seconds: float


def call(
    command: Command,
    environment: Mapping[str, str] | None = None,
    timeout: float | None = None,
    folder: Path | None = None,
) -> Finished:
    """Raises BenchError, with the most telling line of its output, if it fails."""
    start = time.perf_counter()
    try:
        done = subprocess.run(
            command,
            env={**os.environ, **(environment or {})},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise BenchError(f"took more than {timeout} s") from error
    except OSError as error:
        raise BenchError(str(error)) from error
    seconds = time.perf_counter() - start
    if done.returncode:
        lines = done.stderr.strip().splitlines()
        telling = [line for line in lines if "error" in line] or lines[-1:]
        name = Path(command[0]).name
        message = ": ".join([f"{name} exited {done.returncode}", *telling[:1]])
        raise ExitError(message, done.returncode)
    return Finished(done.stdout, done.stderr, seconds)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def figures(text: str) -> dict[str, float]:
    """The `name: number` lines of a program's output; repeated names add up."""
    found: dict[str, float] = {}
    pattern = r"^(\w+): (\d+\.?\d*(?:[eE][-+]?\d+)?)\s*$"
    for name, number in re.findall(pattern, text, re.MULTILINE):
        found[name] = found.get(name, 0) + float(number)
    return found


def exit_status(
    name: str, act: Callable[[argparse.Namespace, Path], bool], options: argparse.Namespace
) -> int:
    """Runs a tool's action with a scratch folder, and reports its failure."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return 0 if act(options, Path(scratch)) else 1
    except (BenchError, OSError) as error:
        print(f"{name}: error: {error}", file=sys.stderr)
        return 1
