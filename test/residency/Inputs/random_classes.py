"""Prints a C++ program that mixes regions and the lives of vectors at random."""

import random
import sys

PRELUDE = """\
// expect: parallel
// env: PEMAP_COPY_SLOT=65536
#include <algorithm>
#include <cassert>
#include <cstdio>
#include <memory>
#include <pemap.h>
#include <vector>

using Vector = std::vector<unsigned>;
constexpr unsigned N = 131;
static unsigned total;

struct Step {
  unsigned scale, shift;
};

class Field {
  unsigned age = 1;

public:
  Vector cells;
  explicit Field(unsigned value) : cells(N, value) {}
  unsigned &at(unsigned i) { return cells[i]; }
  unsigned older() { return ++age; }
  void reset(unsigned value) { std::fill(cells.begin(), cells.end(), value); }
  void relax() {
    const unsigned before = older();
    PEMAP_LOOP_START;
    for (unsigned i = 0; i < N; i++)
      cells[i] = cells[i] * 3 + age + before + i;
    PEMAP_LOOP_END;
  }
};

template <class T, class F> void update(std::vector<T> &to, const F &change) {
  PEMAP_LOOP_START;
  for (unsigned i = 0; i < N; i++)
    to[i] = change(to[i], i);
  PEMAP_LOOP_END;
}
template <class T> T weigh(const Vector &v) {
  T sum = 0;
  PEMAP_LOOP_START;
  for (unsigned i = 0; i < N; i++)
    sum += T(v[i]) * i;
  PEMAP_LOOP_END;
  return sum;
}
inline void advance(unsigned *to, const Step &step) {
  PEMAP_LOOP_START;
  for (unsigned i = 0; i < N; i++)
    to[i] = to[i] * step.scale + step.shift + i;
  PEMAP_LOOP_END;
}
static Vector smoothed(const Vector &v) {
  Vector result(N);
  PEMAP_LOOP_START;
  for (unsigned i = 1; i < N - 1; i++)
    result[i] += v[i - 1] + 2 * v[i + 1];
  PEMAP_LOOP_END;
  return result;
}
static void show(const Vector &v) {
  unsigned hash = 0;
  for (const unsigned x : v)
    hash = hash * 31 + x;
  std::printf("%u\\n", hash);
}
"""
FUNCTIONS = 3


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.names = 0
        self.callable = 0

    def block(self, vectors: list[str], depth: int) -> str:
        count = self.random.randint(3, 5) + 6 * (depth == 0)
        return "\n".join(self.statement(vectors, depth) for _ in range(count))

    def statement(self, vectors: list[str], depth: int) -> str:
        a, b = self.random.sample(vectors, 2)
        k = self.random.randrange(1, 130)
        self.names += 1
        v = f"v{self.names}"
        if depth < 2 and self.random.random() < 0.25:
            step = f"advance({a}.data(), {{{v}, 1}});"
            head, tail, more = self.random.choice(
                [
                    (f"for (unsigned {v} : {{3u, {k}u}}) {{ {step}", "}", []),
                    (f"for (const auto &{v} : rounds) {{ {step}", "}", []),
                    (f"for (unsigned {v} : rounds) {{ {step}", "}", []),
                    (f"if (auto {v} = weigh<unsigned>({a}); {v} % 4) {{", "}", []),
                    (
                        "try {",
                        f"if (total % 2) throw 1; }} catch (int) {{ show({a}); }}",
                        [],
                    ),
                    (
                        "try {",
                        "Vector huge(~0UL - total); "
                        f"}} catch (const std::exception &) {{ show({a}); }}",
                        [],
                    ),
                    (f"{{ Vector {v}(N, {k});", "}", [v, v + " "]),
                    (f"{{ Vector {v} = {a};", f"show({v}); }}", [v]),
                    (f"{{ auto {v} = smoothed({a});", f"{a}.swap({v}); }}", [v]),
                    (f"{{ Field {v} = f; {v}.relax();", f"f = {v}; }}", [v + ".cells"]),
                ]
            )
            return "\n".join([head, self.block(vectors + more, depth + 1), tail])
        choices = 3 * [
            f"advance({a}.data(), Step{{{2 * k + 1}, total}});",
            "f.relax();",
            f"total += weigh<unsigned>({a});",
        ] + [
            f"update({a}, [by = total](auto x, unsigned i) {{ return x + by * i; }});",
            f"total += unsigned(weigh<unsigned long>({a}) >> 9);",
            f"{a} = {b};",
            f"{a} = smoothed({b});",
            f"{{ Field {v}({k}); {v}.relax(); f = std::move({v}); }}",
            f"std::swap({a}, {b});",
            f"std::copy({b}.begin() + 1, {b}.begin() + N, {a}.begin());",
            f"std::fill({a}.begin() + {k}, {a}.end(), {k});",
            f"{a}.assign(N, {k % 2});",
            f"{a}.push_back(weigh<unsigned>({b})); total += {a}.back(); {a}.resize(N);",
            f"f.at({k}) += {a}[{k}] + f.older();",
            f"{a}[{k}] = {b}[N - {k}];",
            f"assert({a}.size() >= N);",
            f"show({a});",
            f"f.reset({k});",
            f"{{ unsigned *{v} = new unsigned[N](); advance({v}, {{1, total}}); "
            f"total += {v}[{k}]; delete[] {v}; }}",
            f"{{ auto {v} = [&] {{ PEMAP_LOOP_START; for (unsigned i = 0; i < N; i++) "
            f"{a}[i] += total; PEMAP_LOOP_END; }}; {v}(); total++; {v}(); }}",
        ]
        if self.callable:
            callee = self.random.randrange(self.callable)
            choices += 2 * [f"f{callee}(p, q, f);"]
        return self.random.choice(choices)

    def program(self) -> str:
        text = PRELUDE + "static const Vector rounds = {5, 7};\n"
        for index in range(FUNCTIONS):
            self.callable = min(index, 1)
            text += f"""
static void f{index}(Vector &p, Vector &q, Field &f) {{
{self.block(["p", "q", "f.cells"], 0)}
}}
"""
        calls = " ".join(f"f{index}(p, q, *f);" for index in range(FUNCTIONS))
        return f"""{text}
int main() {{
Vector p(N, 1), q(N, 2);
const auto f = std::make_unique<Field>(3);
for (int round = 0; round < 3; round++) {{
f->relax(); {calls} total += f->older();
}}
show(p); show(q); show(f->cells);
std::printf("%u\\n", total);
}}
"""


if __name__ == "__main__":
    print(Generator(int(sys.argv[1])).program())
