"""Builds a folder that runs wherever there are Python and a recent enough glibc."""

import json
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from commands import BenchError, call
from outputs import RULES

HERE = Path(__file__).resolve().parent
SUPPORT = HERE / "support"
MANIFEST = "bundle.json"
SUFFIXES = (".c", ".cc", ".cpp")
# A sibling such as saxpy.acc.c holds the directives, or else the program does.
DIRECTIVES = {"openmp": "omp", "openacc": "acc"}
OPENMP = ["-fopenmp", "-foffload=disable"]
OPENACC = [
    "-fopenacc",
    "-foffload=nvptx-none",
    "-foffload-options=nvptx-none=-march=sm_80",
    "-foffload-options=-lm",
    "-fcf-protection=none",
    "-fno-stack-protector",
    "-no-pie",
]
# Polly's parallel loops call GNU's OpenMP library.
POLLY = ["-mllvm", "-polly", "-mllvm", "-polly-parallel", "-l:libgomp.so.1"]
CARRIED = [
    "libgomp.so.1",
    "libgomp-plugin-nvptx.so.1",
    "libstdc++.so.6",
    "libgcc_s.so.1",
]


class UnavailableError(BenchError):
    """There is nothing to build, or nothing to build it with."""


@dataclass
class Program:
    """A folder of executables. Those that are missing have a reason."""

    name: str
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    # It is timed once with each of these as its last argument.
    variants: list[str] = field(default_factory=list)

    def attempt(self, kind: str, build: Callable[[str], None]) -> None:
        try:
            build(kind)
        except UnavailableError as reason:
            self.skipped[kind] = str(reason)
        except BenchError as error:
            self.failed[kind] = str(error)
            print(f"bench: {self.name}, {kind}: {error}", file=sys.stderr)


@dataclass
class Manifest:
    compiler: str
    flags: list[str]
    device: str | None
    programs: list[Program]


@dataclass(frozen=True)
class Tools:
    bin: Path
    device: str | None
    flags: list[str]

    @staticmethod
    def gcc(source: Path) -> str:
        return "gcc" if source.suffix == ".c" else "g++"

    @staticmethod
    def polly(source: Path) -> list[str]:
        clang = "clang-22" if source.suffix == ".c" else "clang++-22"
        try:
            call([clang, "-mllvm", "-polly", "-S", "-x", "c", "-", "-o", "-"])
        except BenchError as error:
            raise UnavailableError(f"no {clang} with Polly") from error
        return [clang, *POLLY]

    def pemap(self, source: Path, *arguments: str | Path) -> float:
        """Runs pemap-cc over the same host compiler as the other contenders."""
        driver = self.bin / ("pemap-cc" if source.suffix == ".c" else "pemap-c++")
        device = [f"-fpemap-device={self.device}"] if self.device else []
        compilers = {"PEMAP_CC": "gcc", "PEMAP_CXX": "g++"}
        return call([driver, *device, source, *arguments], compilers).seconds


def find_programs(paths: list[Path]) -> list[Path]:
    def is_program(path: Path) -> bool:
        is_sibling = Path(path.stem).suffix[1:] in DIRECTIVES.values()
        return path.suffix in SUFFIXES and not is_sibling

    found = []
    for path in paths:
        if path.is_dir():
            here = sorted(filter(is_program, path.rglob("*")))
        else:
            here = [path] if path.is_file() and path.suffix in SUFFIXES else []
        if not here:
            raise BenchError(f"{path}: no C or C++ program there")
        found += [source.resolve() for source in here]
    return list(dict.fromkeys(found))


def with_directives(source: Path, word: str) -> Path:
    sibling = source.with_suffix(f".{word}{source.suffix}")
    if sibling.exists():
        return sibling
    pragma = rf'^\s*#\s*pragma\s+{word}\b|_Pragma\s*\(\s*"{word}\b'
    if re.search(pragma, source.read_text(errors="replace"), re.MULTILINE):
        return source
    raise UnavailableError(f"no `#pragma {word}` in the file, and no {sibling.name}")


def gcc_version() -> str:
    return call(["gcc", "--version"]).stdout.splitlines()[0]


def gcc_file(option: str) -> Path | None:
    """Where gcc finds something. It echoes the bare name if it does not."""
    path = Path(call(["gcc", option]).stdout.strip())
    return path if path.is_absolute() else None


def build_executable(source: Path, kind: str, output: Path, tools: Tools) -> None:
    linked: list[str | Path] = ["-O3", *tools.flags, "-o", output, "-lm", "-pthread"]
    if kind == "pemap":
        tools.pemap(source, *linked)
        return
    if kind in DIRECTIVES:
        source = with_directives(source, DIRECTIVES[kind])
    compiler = [tools.gcc(source), *{"openmp": OPENMP, "openacc": OPENACC}.get(kind, [])]
    if kind == "polly":
        if not re.search(r"#\s*pragma\s+scop", source.read_text(errors="replace")):
            raise UnavailableError("no `#pragma scop` in the file")
        compiler = tools.polly(source)
    helpers = [SUPPORT / "region_timer.c"]
    if kind == "openacc":
        if not gcc_file("-print-prog-name=accel/nvptx-none/mkoffload"):
            raise UnavailableError("this gcc has no nvptx offloading")
        helpers.append(SUPPORT / "start_openacc.c")
    # Compiled apart, because the user's flags and language may not suit them.
    objects = [output.parent / f"{helper.stem}.o" for helper in helpers]
    try:
        for helper, compiled in zip(helpers, objects, strict=True):
            call(["gcc", "-O2", "-fPIC", "-c", helper, "-o", compiled])
        call([*compiler, "-I", SUPPORT, source, *objects, *linked])
    finally:
        for compiled in objects:
            compiled.unlink(missing_ok=True)


def build_program(source: Path, folder: Path, tools: Tools) -> Program:
    text = source.read_text(errors="replace")
    variants = " ".join(re.findall(r"^// variants: (.*)", text, re.MULTILINE)).split()
    program = Program(folder.name, variants=variants)
    folder.mkdir(parents=True)
    for kind in ("serial", "polly", "openmp", "openacc", "pemap"):
        program.attempt(
            kind, lambda kind: build_executable(source, kind, folder / kind, tools)
        )
    return program


def clear(folder: Path) -> None:
    """Replaces an earlier bundle, and refuses to touch anything else."""
    if folder == HERE or (
        folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists()
    ):
        raise BenchError(f"{folder} is neither empty nor an earlier bundle")
    for part in ("programs", "ceilings", "lib"):
        shutil.rmtree(folder / part, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MANIFEST).write_text("")


def carry_libraries_and_scripts(folder: Path) -> None:
    (folder / "lib").mkdir()
    for name in CARRIED:
        if library := gcc_file(f"-print-file-name={name}"):
            shutil.copyfile(library, folder / "lib" / name)
    for script in [*HERE.glob("*.py"), RULES]:
        shutil.copy(script, folder)


def build(paths: list[Path], folder: Path, tools: Tools) -> bool:
    """Whether everything that could be tried was built."""
    sources = find_programs(paths)
    clear(folder)
    ceilings = folder / "ceilings"
    ceilings.mkdir()
    call(["gcc", "-O3", *OPENMP, SUPPORT / "host_ceilings.c", "-o", ceilings / "host"])
    tools.pemap(SUPPORT / "gpu_ceilings.cu", "-O3", "-o", ceilings / "gpu")
    carry_libraries_and_scripts(folder)

    programs = []
    for number, source in enumerate(sources, 1):
        is_unique = [other.name for other in sources].count(source.name) == 1
        name = source.name if is_unique else f"{source.name}-{number}"
        programs.append(build_program(source, folder / "programs" / name, tools))
    manifest = Manifest(gcc_version(), ["-O3", *tools.flags], tools.device, programs)
    (folder / MANIFEST).write_text(json.dumps(asdict(manifest), indent=2) + "\n")
    return not any(program.failed for program in programs)


def load(folder: Path) -> Manifest:
    try:
        saved = json.loads((folder / MANIFEST).read_text())
        programs = [Program(**program) for program in saved.pop("programs")]
        return Manifest(**saved, programs=programs)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{folder} is not a finished bundle") from error
