"""Prints a C program that mixes regions and host accesses at random."""

import random
import sys

PRELUDE = """\
// expect: parallel
// env: PEMAP_COPY_SLOT=65536
#include <assert.h>
#include <pemap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 257 };
static unsigned first[N], scale = 3, second[N], total;
static struct { unsigned count, values[N]; } record;
static unsigned *alias = second;

static unsigned digest(const unsigned *v) {
  unsigned h = 0;
  for (int i = 0; i < N; i++)
    h = h * 31 + v[i];
  return h;
}
static unsigned search(const unsigned *v) {
  int at = 0;
  for (int hops = 0; hops < 5; hops++)
    if ((at = (int)(v[at] % N)) == 7)
      return 0;
  return v[at];
}
static void poke(void) { alias[5] += scale++; }
static void bump(unsigned *v, int at) { v[at] = v[at] * 3 + 1; }
static void trade(unsigned *x, unsigned *y) {
  unsigned old = *x;
  *x = *y;
  *y = old;
}
static void clone(unsigned *to, const unsigned *from, int count) {
  for (int i = 0; i < count; i++)
    to[i] = from[i];
}
static void edges(unsigned *v, int width) {
  clone(v, v + N - 2 * width, width);
  memset(v + width, 0, 400);
  v[N - 1] = v[1] + scale;
}
static void (*hook)(void) = poke;

static unsigned mix(unsigned *to, const unsigned *from) {
  unsigned sum = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++) {
    to[i] = to[i] * 5 + from[i] + scale;
    sum += to[i];
  }
  PEMAP_LOOP_END;
  return sum;
}
static unsigned weigh(const unsigned *v) {
  unsigned sum = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++)
    sum += v[i] * (unsigned)i;
  PEMAP_LOOP_END;
  return sum;
}
static void fill(unsigned *to, int count, unsigned value) {
  PEMAP_LOOP_START;
  for (int i = 0; i < count; i++)
    if (count == 1 || i % 3)
      to[i] += value + (unsigned)i;
  PEMAP_LOOP_END;
}
"""
FUNCTIONS = 5


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.names = 0
        self.callable = 0

    def block(self, arrays: list[str], depth: int) -> str:
        count = self.random.randint(3, 6) + 3 * (depth == 0)
        return "\n".join(self.statement(arrays, depth) for _ in range(count))

    def statement(self, arrays: list[str], depth: int) -> str:
        a, b = self.random.sample(arrays, 2)
        k = self.random.randrange(1, 250)
        self.names += 1
        v = f"v{self.names}"
        if depth < 2 and self.random.random() < 0.22:
            head, tail, more = self.random.choice(
                [
                    (f"for (int {v} = 0; {v} < 2; {v}++) {{", "}", []),
                    ("do {", "} while (0);", []),
                    ("if (total % 4) {", "}", []),
                    (f"{{ unsigned {v}[N] = {{{k}, 2}};", "}", [v, v + " + 0"]),
                    (f"{{ unsigned *{v} = calloc(N, 4);", f"free({v}); }}", [v]),
                ]
            )
            return "\n".join([head, self.block(arrays + more, depth + 1), tail])
        a, b = f"({a})", f"({b})"
        choices = 3 * [
            f"{{ unsigned {v} = mix({a}, {b}); total += {v}; }}",
            f"fill({a}, N - {k}, total);",
        ] + [
            f"PEMAP_LOOP_START;\nfor (int i = 0; i < N; i++) {a}[i] ^= {b}[i] + 1;\n"
            f"{a}[{k}] += 2;\nPEMAP_LOOP_END;",
            f"total = weigh({a}) - 3 * weigh({b});",
            f"fill({a}, N, weigh({b}) + {b}[{k}]);",
            f"{a}[{k}] = weigh({a});",
            f"total += {a}[{k}];",
            f"{a}[{k}] += {b}[{k} / 2];",
            f"bump({a}, {k});",
            f"total += digest({a});",
            f"total += search({a});",
            f"for (int i = 0; i < {k}; i += 3) {a}[i] += {b}[i + 1];",
            f'for (int i = 0; i < N; i += 99) printf("%u\\n", {a}[i]);',
            f"memmove({a} + 3, {b}, {k} * sizeof(unsigned));",
            f"memset({a} + {k}, {k}, 9);",
            f"memcpy({a} + {k} % 2, record.values == {a} ? first : record.values, "
            "4 * (N - 1));",
            f"memmove({a}, {b}, 4 * N);",
            f"clone({a}, {b}, {k});",
            f"edges({a}, {k} / 3);",
            f"memset({a}, 0, 4 * (N - {k} % 4)); fill({a}, N, 1);",
            f"{{ unsigned {v}; memcpy(&{v}, {a} + {k}, 4); total += {v}; }}",
            f"for (int i = 0; i < N; i++) {a}[i] = {b}[i];",
            f"{a}[{k}] = {b}[N - {k}];",
            f"trade({a} + {k}, &{b}[{k} / 2]); trade(&scale, {a});",
            f"{{ const unsigned *{v} = {a}; assert({v} && total + 1 != total); }}",
            f"{a}[N - 1] = 0; total += (unsigned)strlen((char *)({a} + {k}));",
            f"total += memcmp({a}, {b}, 4 * N) == 0;",
            f"alias = first; poke(); alias = {a}; poke(); alias = second;",
            "hook();",
            "record.count += scale++;",
            "fill(&record.count, 1, 2); total += record.count;",
            "fill(&scale, 1, 2);",
            f"{{ unsigned {v} = {k}; fill(&{v}, 1, 2); {v} *= 3; "
            f"fill(&{v}, 1, 4); total += {v}; }}",
            f"if (total % 16 == 1) return weigh({a});",
        ]
        if self.callable and depth < 2:
            callee = self.random.randrange(self.callable)
            choices += 3 * [f"f{callee}({a}, {b}, 0);"]
        return self.random.choice(choices)

    def program(self) -> str:
        text = PRELUDE
        arrays = ["p", "q", "first", "second", "record.values"]
        for index in range(FUNCTIONS):
            self.callable = min(index, 2)
            text += f"""
static unsigned f{index}(unsigned *p, unsigned *q, int again) {{
{self.block(arrays, 0)}
if (again) f{index}(q, p, 0);
return total;
}}
"""
        calls = "\n".join(
            f'printf("%u\\n", f{index}(heap, stack, {index % 2}));'
            for index in range(FUNCTIONS)
        )
        return f"""{text}
int main(void) {{
unsigned *heap = calloc(N, sizeof *heap), stack[N] = {{1, 2, 3}};
for (int round = 0; round < 2; round++) {{
{calls}
}}
printf("%u %u\\n", digest(heap), digest(stack));
printf("%u %u %u\\n", digest(first), digest(second), digest(record.values));
free(heap);
}}
"""


if __name__ == "__main__":
    print(Generator(int(sys.argv[1])).program())
