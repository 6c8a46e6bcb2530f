"""Draws an SVG chart with a row of marks for each program, on a logarithmic axis."""

import math
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 110, 730, 60, 18
# They differ in shape too, for readers who cannot tell the colours apart.
MARKS = [
    ("#777777", "M-4-4h8v8h-8z"),
    ("#e69f00", "M0-5l5 9h-10z"),
    ("#cc79a7", "M0 5l5-9h-10z"),
    ("#0072b2", "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0z"),
    ("#009e73", "M0-6l5 6l-5 6l-5-6z"),
    ("#d55e00", "M-1-5h2v4h4v2h-4v4h-2v-4h-4v-2h4z"),
]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def mark(x: float, y: float, series: int) -> str:
    colour, path = MARKS[series]
    return f'<path transform="translate({x:.1f} {y:.0f})" fill="{colour}" d="{path}"/>'


def rule(x: float, y: float, direction: str) -> str:
    return f'<path stroke="#e4e4e4" d="M{x:.0f} {y:.0f}{direction}"/>'


def dots(title: str, series: list[str], rows: dict[str, dict[str, float]]) -> str:
    """Each row has a positive value for any of the series."""
    powers = [math.log10(value) for row in rows.values() for value in row.values()]
    low = math.floor(min(powers, default=0))
    high = max(math.ceil(max(powers, default=0)), low + 1)

    def place(power: float) -> float:
        return LEFT + (RIGHT - LEFT) * (power - low) / (high - low)

    bottom = TOP + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 20, title),
    ]
    for number, name in enumerate(series):
        x = LEFT + 100 * number
        parts += [mark(x, 42, number), text(x + 10, 46, name)]
    for power in range(low, high + 1):
        parts.append(rule(place(power), TOP, f"V{bottom}"))
        parts.append(text(place(power), bottom + 16, f"{10**power:,g}", "middle"))
    for number, (name, row) in enumerate(rows.items()):
        y = TOP + ROW * (number + 0.5)
        parts += [rule(LEFT, y, f"H{RIGHT}"), text(LEFT - 10, y + 4, name, "end")]
        for key, value in row.items():
            parts.append(mark(place(math.log10(value)), y, series.index(key)))
    return "\n".join([*parts, "</svg>"]) + "\n"
