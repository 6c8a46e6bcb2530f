"""Prints a C program of random annotated loops, all with defined behaviour."""

import random
import sys

HEAD = """\
// expect: parallel
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
enum { Half = 3000, Rows = 64 };
static unsigned *pool, *rows[Rows];
static int pick[Half];
static unsigned twice(unsigned v) { return v % 3 ? 2 * v : v + 1; }
static void bump(unsigned *at, unsigned by) { *at += by; }
"""

MAIN = """\
int main(void) {
  pool = malloc(6 * Half * sizeof *pool);
  for (int r = 0; r < Rows; r++)
    rows[r] = calloc(Rows, sizeof *pool);
  for (int i = 0; i < Half; i++)
    pick[i] = i * 29 %% 23;
  for (unsigned f = 0; f < sizeof loops / sizeof *loops; f++)
    for (int call = 0; call < 4; call++) {
      for (int i = 0; i < 6 * Half; i++)
        pool[i] = i * 2654435761u >> 22;
      unsigned *a = pool + Half, *c = pool + 5 * Half, hash = 0;
      // The arrays are apart, the same, or shifted; the last call is nearly empty.
      unsigned *b = call == 1 ? a : call == 2 ? a + 3 : pool + 3 * Half;
      loops[f](a, b, c, call == 3 ? %d : 19 + call,
               call == 3 ? 1 : 13 + 4 * call, 3 - call);
      for (int i = 0; i < 6 * Half; i++)
        hash = hash * 31 + pool[i];
      for (int i = 0; i < Rows * Rows; i++)
        hash = hash * 31 + rows[i / Rows][i %% Rows];
      printf("loop %%u, call %%d: %%u\\n", f, call, hash);
    }
}
"""


class Writer:
    def __init__(self, seed):
        self.choose = random.Random(seed).choice

    def header(self, name, outer):
        low = self.choose(["0", "0", "1", "2", *outer])
        high = self.choose(["n", "m", "n - 1", "17"] + [f"{o} + 1" for o in outer])
        kind = self.choose(["int ", "int ", "long ", ""])
        step = self.choose(["1", "1", "1", "2", "3", "(k + 1)"])
        return self.choose(
            [f"for ({kind}{name} = {low}; {name} < {high}; {name} += {step})"] * 3
            + [
                f"for ({kind}{name} = {low}; {name} <= {high}; ++{name})",
                f"for ({kind}{name} = {high}; {name} > {low}; {name} -= {step})",
            ]
        )

    def element(self, counters, array=None):
        i, j = counters[0], counters[-1]
        cell = f"{i} * m + {j}" if i != j else i
        array = array or self.choose("aabbc")
        if array == "c" and self.choose([0, 1]):
            return f"rows[{i} + {self.choose('001')}][{j} + {self.choose('001')}]"
        subscript = self.choose(
            [cell] * 8
            + [
                f"{cell} + 1",
                f"{cell} - 1",
                f"{cell} - m",
                f"{cell} + k",
                f"2 * ({cell})",
                j,
                "k",
                "5",
            ]
            + [
                f"{j} * n + {i}",
                f"40 * {i} + {j}",
                f"n - {j}",
                f"pick[{j}]",
                f"{j} / 2",
                f"({j} + 1) % m",
            ]
            + [f"{j} > 2 ? {j} - 1 : {j}"]
        )
        return f"{array}[{subscript}]"

    def value(self, counters):
        element = self.element(counters, self.choose("bbbca"))
        return self.choose(
            [element] * 4
            + [
                f"{element} + {counters[-1]}",
                f"twice({element})",
                f"{element} + t",
                counters[0],
            ]
        )

    def condition(self, counters):
        i = self.choose(counters)
        return self.choose(
            [
                f"{i} > 2",
                f"{i} % 2",
                f"{i} != k",
                "k > 1",
                f"{self.element(counters, 'b')} & 4",
            ]
        )

    def statement(self, counters):
        target, value = self.element(counters, self.choose("aaac")), self.value(counters)
        test, i = self.condition(counters), counters[-1]
        return self.choose(
            [f"{target} = {value};"] * 6
            + [f"{target} += {value};"] * 2
            + [f"t = {value}; {target} = t * 3;"] * 2
            + [
                f"if ({test}) {target} = {value};",
                f"if ({test}) continue;",
                f"if ({test}) t = {value};",
                f"bump(&{target}, {value});",
                f"s += {value};",
                f"if ({test}) s ^= {value};",
                f"{target} = s; s += {value};",
                f"if ({test}) c[used++] = {value};",
                f"*out++ = {value};",
                f"{{ unsigned v = {value};"
                f" if (v {self.choose(['>', '>='])} top) top = v, where = {i}; }}",
                f"{{ unsigned v = {value}; top = v > top ? v : top; }}",
                f"for (int q = 0; q < 3; q++) own[q] = {value} + q;"
                f" {target} = own[{i} % 3];",
                f"for (int q = 0; q < m; q++) {target} += b[{i} * m + q];",
            ]
        )

    def nest(self, counters):
        name = "ij"[len(counters)]
        header, counters = self.header(name, counters), [*counters, name]
        parts = [self.statement(counters) for _ in range(self.choose([1, 1, 2]))]
        if len(counters) == 1 and self.choose([0, 1]):
            parts = [*self.choose([[], [], [], parts[:1]]), self.nest(counters)]
        return header + " {\n" + "\n".join(parts) + "\n}"

    def function(self, number):
        body = self.nest([])
        if self.choose([0, 0, 0, 1]):
            between = self.choose(
                ["", "a[1] = b[2];", "{ unsigned *p = a; a = b; b = p; }", "s += a[3];"]
            )
            steps = f"{body}\n{between}\n{self.nest([])}"
            body = f"for (int step = 0; step < 2; step++) {{\n{steps}\n}}"
        shown = self.choose(["0", "t", "i + 100 * j", "own[1]", "out - c"])
        return f"""\
static void loop{number}(unsigned *a, unsigned *b, unsigned *c, int n, int m, int k) {{
unsigned s = 1, t = 2, top = 500, own[3] = {{0}}, *out = c - Half;
int i = 0, j = 0, used = 0, where = -1;
PEMAP_LOOP_START;
{body}
PEMAP_LOOP_END;
printf("%u %u %d %d %ld ", s, top, used, where, (long)({shown}));
}}"""


def main():
    seed, count = int(sys.argv[1]), int(sys.argv[2])
    writer = Writer(seed)
    print(HEAD)
    for number in range(count):
        print(writer.function(number))
    names = ", ".join(f"loop{number}" for number in range(count))
    parameters = "unsigned *, unsigned *, unsigned *, int, int, int"
    print(f"static void (*loops[])({parameters}) = {{{names}}};")
    print(MAIN % (seed % 2))


main()
