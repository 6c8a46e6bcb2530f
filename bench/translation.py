"""Times pemap-cc itself: translating a file, and passing one through untouched."""

import re
from pathlib import Path
from statistics import median

from bundle import HERE, Tools
from commands import call

APPS = HERE.parent / "test/cases/apps"
# Together they have about 200 lines.
JOINED = [APPS / "shallow-water.c", APPS / "heat-swap.c"]
ANNOTATION = r"PEMAP_LOOP_(START|END)|#\s*include\s*<pemap\.h>|#\s*pragma\s+(end)?scop"


def joined(sources: list[Path]) -> str:
    """One file, in which each source's functions have names of their own."""
    parts = []
    for number, source in enumerate(sources):
        text = source.read_text()
        for name in set(re.findall(r"^\w[\w *]*?\b(\w+)\(", text, re.MULTILINE)):
            text = re.sub(rf"\b{name}\(", f"{name}{number}(", text)
        parts.append(text)
    return "".join(parts)


def measure(tools: Tools, source: Path | None, repeat: int, scratch: Path) -> str:
    if source is None:
        source = scratch / "annotated.c"
        source.write_text(joined(JOINED))
    source = source.resolve()
    text = source.read_text(errors="surrogateescape")
    plain = scratch / f"plain{source.suffix}"
    plain.write_text(re.sub(ANNOTATION, "", text), errors="surrogateescape")
    compiling: list[str | Path] = ["-O2", "-c", "-iquote", source.parent, *tools.flags]
    compiling += ["-o", scratch / "plain.o"]

    turns = [
        (
            tools.pemap(source, *tools.flags, "-o", scratch / "out.cu"),
            call([tools.gcc(plain), plain, *compiling]).seconds,
            tools.pemap(plain, *compiling),
        )
        for _ in range(repeat + 1)
    ]
    # The first turn only fills the file cache.
    translated, direct, wrapped = map(median, zip(*turns[1:], strict=True))
    return "\n".join(
        [
            f"{len(text.splitlines())} lines, median of {repeat}",
            f"  annotated, to .cu          {translated * 1e3:8.1f} ms",
            f"  unannotated, gcc -O2 -c    {direct * 1e3:8.1f} ms",
            f"  unannotated, by pemap-cc   {wrapped * 1e3:8.1f} ms"
            f"  ({wrapped / direct - 1:+.1%})",
        ]
    )
