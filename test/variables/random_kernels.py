"""Print a program of kernels with random subscripts, tests and loops.

Usage: random_kernels.py SEED. The host rewrites the array before each launch and
reads it afterwards, so a write outside the computed slice is lost.
"""

import random
import sys

PRELUDE = """// expect: any
#include <cstdio>
#ifdef PLAIN_BUILD
#include <cuda_builtins.h>
#endif
constexpr int Half = 1000;
__share__ int array[2 * Half];
__device__ void mark(int *p, long at) {
  if (at >= -Half && at < Half)
    atomicAdd(p + at, 1);
}
__device__ int pick(int a, int b) {
  if (a > b)
    return a - b;
  return b / 2;
}
static void next() {
  unsigned sum = 0;
  for (int i = 0; i < 2 * Half; ++i) {
    sum = sum * 31 + array[i];
    array[i] = i;
  }
  printf("%u\\n", sum);
}"""

KERNELS = 60
TYPES = ["int", "int", "int", "unsigned", "long", "size_t", "short", "unsigned char"]


class Kernel:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.variables = ["n", "m"]
        self.counters: list[str] = []
        self.names = 0

    def value(self, depth: int = 2) -> str:
        choose = self.chance.choice
        if depth == 0 or self.chance.random() < 0.3:
            indices = ["int(threadIdx.x)", "blockIdx.x", "int(blockDim.x)"]
            names = 2 * (self.variables + self.counters)
            return choose([*names, *indices, str(self.chance.randrange(-9, 40))])
        a, b = self.value(depth - 1), self.value(depth - 1)
        small = self.chance.randrange(1, 6)
        return choose(
            [
                *(f"({a} {operator} {b})" for operator in "+-+-&"),
                *(f"({a} {operator} {small})" for operator in ["*", "/", "%", ">>"]),
                f"({choose(TYPES)})({a})",
                f"{choose(['min', 'max', 'pick'])}(short({a}) + 0, short({b}) + 0)",
                f"({self.test(0)} ? {a} : {b})",
            ]
        )

    def test(self, depth: int = 1) -> str:
        if depth > 0 and self.chance.random() < 0.4:
            operator = self.chance.choice(["&&", "||"])
            negation = self.chance.choice(["", "!"])
            return f"{negation}({self.test(0)} {operator} {self.test(0)})"
        relation = self.chance.choice(["<", "<=", ">", ">=", "==", "!=", "<"])
        return f"{self.value(depth)} {relation} {self.value(0)}"

    def loop(self, depth: int, name: str) -> str:
        first, test = self.value(1), self.test()
        step = self.chance.choice(["++{}", "--{}", "{} += m", "{} -= 3", "{} /= 2"])
        self.counters.append(name)
        body = self.block(depth - 1)
        self.counters.pop()
        return (
            f"for (int {name} = short({first}), k = 0; k < 5 && {test}; "
            f"++k, {step.format(name)}) {body}"
        )

    def statement(self, depth: int) -> str:
        choose = self.chance.choice
        self.names += 1
        name = f"v{self.names}"
        kind = choose(["mark", "declare", "assign"] + 2 * ["if", "loop"] * (depth > 0))
        if kind == "declare":
            text = f"{choose(TYPES)} {name} = short({self.value()});"
            self.variables.append(name)
            return text
        if kind == "assign":
            operator = choose(["=", "+=", "-="])
            return f"{choose(self.variables)} {operator} (signed char)({self.value()});"
        if kind == "loop":
            return self.loop(depth, name)
        if kind == "mark":
            return f"mark(p, {self.value()});"
        jump = choose(["break;", "continue;"]) if self.counters else "return;"
        other = choose(["", f" else {self.block(depth - 1)}", f" else {jump}"])
        return f"if ({self.test()}) {self.block(depth - 1)}{other}"

    def block(self, depth: int) -> str:
        known = len(self.variables)
        statements = [self.statement(depth) for _ in range(self.chance.randrange(1, 3))]
        if self.chance.random() < 0.4:
            statements.append(f"mark(p, {self.value(1)});")
        del self.variables[known:]
        return "{ " + " ".join(statements) + " }"


def main() -> None:
    chance = random.Random(int(sys.argv[1]))
    print(PRELUDE)
    for index in range(KERNELS):
        body = Kernel(chance).block(2)
        print(f"__global__ void k{index}(int *p, int n, int m) {{ {body} mark(p, n); }}")
    print("int main() {\n  next();")
    for index in range(KERNELS):
        print("  for (int n = -20; n < 60; n += 13) {")
        print(f"    k{index}<<<3, 8>>>(array + Half, n, n % 5);\n    next();\n  }}")
    print("}")


if __name__ == "__main__":
    main()
