"""Prints a C program of random affine nests over unsigned integers.

Half are dense algorithms with a subscript, bound or statement changed, because the
near misses of a transformation are where it goes wrong. The others are made freely.
"""

import random
import re
import sys

HEAD = """\
// expect: any
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
enum { Side = 80, Cells = Side * Side };
typedef unsigned T;
"""

MAIN = """\
int main(void) {
  static const int sizes[][2] = {{71, 14}, {13, 66}, {2, 3}, {1, 0}};
  T *pool = malloc(4 * Cells * sizeof *pool);
  for (unsigned f = 0; f < sizeof nests / sizeof *nests; f++)
    for (int call = 0; call < 4; call++) {
      for (int i = 0; i < 4 * Cells; i++)
        pool[i] = i * 2654435761u >> 9;
      T *a = pool + 2 * Side + 2, *x = a + 3 * Cells;
      T hash = nests[f](sizes[call][0], sizes[call][1], Side, a, a + Cells, a + 2 * Cells,
                        x, x + 2 * Side, x + 4 * Side);
      for (int i = 0; i < 4 * Cells; i++)
        hash = hash * 31 + pool[i];
      printf("%u %d %u\\n", f, call, hash);
    }
}
"""

# "i:0:n{" opens a loop, "i;0;n{" one that runs down, and "a(i,j)" is an element.
ALGORITHMS = [
    "i:0:n{ j:0:m{ c(i,j) *= 3; } k:0:n{ j:0:m{ c(i,j) += a(i,k) * b(k,j); } } }",
    "i:0:n{ j:i:n{ s = 0; k:0:m{ s += a(k,i) * a(k,j); } c(i,j) = s; c(j,i) = s + 1; } }",
    "i:0:n{ j:0:m{ k:i+1:n{ b(i,j) += a(k,i) * b(k,j); } b(i,j) *= 5; } }",
    "i:0:n{ j:0:m{ s = 0; k:0:i{ c(k,j) += b(i,j) * a(i,k); s += b(k,j) * a(i,k); }"
    " c(i,j) = 3 * c(i,j) + s; } }",
    "i:0:n{ j:0:m{ t[j] = 1; k:0:m{ t[j] += a(i,k) * b(k,j); } } j:0:m{ a(i,j) = t[j]; } }",
    "i:0:n{ y[i] = 0; j:0:m{ x[j] += t[i] * a(i,j); y[i] += a(i,j) * b(0,j); } }",
    "i:0:n{ s = 0; j:0:m{ s += a(i,j) * x[j]; } j:0:m{ y[j] += a(i,j) * s; } }",
    "i:0:n{ s = y[i]; j:0:i{ s -= a(i,j) * x[j]; } x[i] = s ^ a(i,i); }",
    "i;0;n{ j:i+1:n{ x[i] -= a(i,j) * x[j]; } x[i] ^= a(i,i); }",
    "k:0:n{ i:k+1:n{ a(i,k) ^= a(k,k); j:k+1:n{ a(i,j) -= a(i,k) * a(k,j); } } }",
    "k:0:n{ i:k+1:n{ s = a(i,k) ^ a(k,k); j:k:n{ a(i,j) -= s * a(k,j); }"
    " x[i] -= s * x[k]; } }",
    "i:0:n{ j:0:i{ k:0:j{ a(i,j) -= a(i,k) * a(j,k); } a(i,j) ^= a(j,j); }"
    " k:0:i{ a(i,i) -= a(i,k) * a(i,k); } a(i,i) *= 7; }",
    "k:0:n{ i:0:n{ j:0:n{ if (a(i,k) + a(k,j) < a(i,j)) a(i,j) = a(i,k) + a(k,j); } } }",
    "i:0:n{ j:0:m{ k:0:n{ if (a(i,k) + b(k,j) < c(i,j)) c(i,j) = a(i,k) + b(k,j); } } }",
    "i;0;n{ j:i+1:n{ a(i,j) ^= a(i+1,j-1); k:i:j{ a(i,j) += a(i,k) * a(k+1,j); } } }",
    "k:1:n{ u = u * s + 1; s = 0; i:0:k{ s += x[k-i-1] * y[i]; }"
    " i:0:k{ t[i] = y[i] + s * y[k-i-1]; } i:0:k{ y[i] = t[i]; } y[k] = u; }",
    "k:0:m{ s = 1; i:0:n{ s += a(i,k) * a(i,k); } j:k+1:m{ c(k,j) = s;"
    " i:0:n{ c(k,j) += a(i,k) * a(i,j); } i:0:n{ a(i,j) -= a(i,k) * c(k,j); } } }",
    "k:0:m{ i:1:n{ j:1:n{ b(i,j) = a(i-1,j) + 3 * a(i,j+1) + a(i,j); } }"
    " i:1:n{ j:1:n{ a(i,j) = b(i+1,j) + 5 * b(i,j-1); } } }",
    "k:0:m{ j:0:n{ a(0,j) = x[k]; } i:1:n{ j:0:n{ a(i,j) -= b(i,j) - b(i-1,j); } }"
    " i:0:n-1{ j:0:n-1{ b(i,j) -= 3 * a(i+1,j) - a(i,j+1); } } }",
    "k:0:m{ i:1:n{ y[i] = x[i-1] + 3 * x[i+1]; } i:1:n{ x[i] = y[i] * y[i-1]; } }",
    "k:0:m{ i:1:n{ j:1:n{ a(i,j) = a(i-1,j+1) + a(i,j-1) + 3 * a(i+1,j) + a(i,j+1); } } }",
    "i:0:n{ s = 0; j:0:m{ b(i,j) = a(i,j) + 3 * s; s = b(i,j); }"
    " j;0;m{ a(i,j) = b(i,j) + a(i,j+1); } }",
    "k:0:m{ i:0:n{ c(i,0) = 1; j:1:n{ c(i,j) = c(i,j-1) * 3 + a(j,i+1); }"
    " j;1;n{ b(j,i) = b(j+1,i) * c(i,j); } }"
    " i:0:n{ j:1:n{ a(i,j) = a(i,j-1) + b(i,j); } } }",
]
LOOP = re.compile(r"(\w)([:;])([^ :;]+)[:;]([^ {]+)\{")
SITE = re.compile(r"[abc]\([^()]*\)|[xyt]\[[^]]*\]|\b[su]\b|[{}]|[-+^]=")


def header(declared, counter, mark, low, high):
    if mark == ":":
        return f"\n  for ({declared}{counter} = {low}; {counter} < {high}; {counter}++) {{"
    return f"\n  for ({declared}{counter} = {high} - 1; {counter} >= {low}; {counter}--) {{"


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def chance(self, probability):
        return self.random.random() < probability

    def subscript(self, counters):
        return self.pick(counters) + self.pick(["", "", "", "", "", "+1", "-1"])

    def place(self, counters):
        if self.chance(0.15):
            return self.pick("su")
        if self.chance(0.25):
            return f"{self.pick('xyt')}[{self.subscript(counters)}]"
        row, column = self.random.sample(counters, 2) if counters[1:] else counters * 2
        return f"{self.pick('abc')}({self.subscript([row])},{self.subscript([column])})"

    def statement(self, counters):
        value = (
            self.place(counters) + self.pick([" * ", " * ", " + "]) + self.place(counters)
        )
        text = f"{self.place(counters)} {self.pick(['+=', '+=', '-=', '^=', '='])} {value};"
        if self.chance(0.1):
            return f"if ({self.place(counters)} % 3) {text}"
        if self.chance(0.1):
            return f"if ({self.pick(counters)} != {self.pick([*counters, '2'])}) {text}"
        return text

    def loop(self, outer):
        own = "ijk"[len(outer)]
        low = self.pick(["0", "0", "1", *(name + "+1" for name in outer)])
        high = self.pick(["n", "m", *outer]) if len(low) == 1 else "n"
        counters = [*outer, own]
        body = [self.statement(counters) for _ in range(self.pick([0, 0, 1, 2]))]
        if len(counters) < self.pick([2, 3, 3]):
            body += [self.loop(counters) for _ in range(self.pick([1, 1, 2]))]
        self.random.shuffle(body)
        mark = self.pick("::::;")
        text = " ".join(body or [self.statement(counters)])
        return f"{own}{mark}{low}{mark}{high}{{ {text} }}"

    def mutated(self, text):
        """Changes one thing, with the counters that are in scope at its place."""
        site = self.pick(list(SITE.finditer(text)))
        counters = []
        for token in re.finditer(r"(\w)[:;][^ {]+\{|\}", text[: site.end()]):
            counters = [*counters, token[1]] if token[1] else counters[:-1]
        if not counters:
            return text
        if site[0] in "{}":
            new = f"{site[0]} {self.statement(counters)}"
        elif site[0].endswith("="):
            new = self.pick(["=", "+=", "^=", "*="])
        elif site[0][0] in "abc" and self.chance(0.5):
            row, column = site[0][2:-1].split(",")
            new = self.pick("abc") + self.pick([f"({row},{column})", f"({column},{row})"])
        else:
            new = self.place(counters)
        return text[: site.start()] + new + text[site.end() :]

    def function(self, name):
        text = self.pick(ALGORITHMS) if self.chance(0.7) else self.loop([])
        for _ in range(self.pick([0, 1, 1, 2])):
            text = self.mutated(text)
        declared = self.pick(["int ", "long ", ""])
        text = LOOP.sub(lambda found: header(declared, *found.groups()), text)
        pitch = self.pick(["pitch", "Side"])
        if self.chance(0.5):
            matrices = "T *a = pa, *b = pb, *c = pc;"
            text = re.sub(
                r"\b([abc])\(([^,]*),([^()]*)\)", rf"\1[(\2) * {pitch} + \3]", text
            )
        else:
            rows = (f"(*{own})[{pitch}] = (void *)p{own}" for own in "abc")
            matrices = f"T {', '.join(rows)};"
            text = re.sub(r"\b([abc])\(([^,]*),([^()]*)\)", r"\1[\2][\3]", text)
        return (
            f"static T {name}(int n, int m, int pitch, T *pa, T *pb, T *pc,\n"
            "  T *x, T *y, T *t) {\n"
            f"  {matrices}\n  T s = 5, u = 9;\n  int i, j, k;\n"
            f"  PEMAP_LOOP_START;{text}\n  PEMAP_LOOP_END;\n"
            f"  return {self.pick(['0', '0', 's', 's + 3 * u'])};\n}}\n"
        )


def main():
    maker = Maker(int(sys.argv[1]))
    names = [f"nest{index}" for index in range(int(sys.argv[2]))]
    print(HEAD + "".join(maker.function(name) for name in names))
    print(f"static __typeof__(nest0) *const nests[] = {{{', '.join(names)}}};\n" + MAIN)


main()
