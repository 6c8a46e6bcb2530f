// compare_dumps WANTED GOT [NUDGED] prints how many numbers there are, and how
// many are wrong. NUDGED is the wanted program's dump when its inputs are a few
// roundings off. Where that moves a number or its neighbour, rounding decides
// it, and a difference up to a thousand times as large is only `unstable`.
#include "dumped.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct Dump {
  struct Dumped *numbers;
  long count;
};

static struct Dump load(const char *path) {
  struct Dump dump = {NULL, 0};
  FILE *file = fopen(path, "rb");
  if (file && fseek(file, 0, SEEK_END) == 0) {
    dump.count = ftell(file) / (long)sizeof *dump.numbers;
    rewind(file);
    dump.numbers = malloc(dump.count * sizeof *dump.numbers);
  }
  if (!dump.numbers || dump.count == 0 ||
      (long)fread(dump.numbers, sizeof *dump.numbers, dump.count, file) !=
          dump.count) {
    fprintf(stderr, "error: the program dumped no arrays\n");
    exit(1);
  }
  fclose(file);
  return dump;
}

static double distance(double a, double b) {
  if (a == b || (isnan(a) && isnan(b)))
    return 0;
  return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static double sensitivity(struct Dump wanted, struct Dump nudged, long at) {
  double most = 0;
  for (long near = at > 0 ? at - 1 : 0; near <= at + 1 && near < nudged.count;
       near++)
    most = fmax(
        most, distance(wanted.numbers[near].value, nudged.numbers[near].value));
  return most;
}

int main(int argc, char **argv) {
  if (argc < 3)
    return 2;
  struct Dump wanted = load(argv[1]), got = load(argv[2]);
  struct Dump nudged = argc > 3 ? load(argv[3]) : wanted;
  if (got.count != wanted.count || nudged.count != wanted.count) {
    fprintf(stderr, "error: the dumps differ in length\n");
    return 1;
  }

  long wrong = 0, unstable = 0, reals = 0;
  for (long at = 0; at < wanted.count; at++) {
    struct Dumped want = wanted.numbers[at];
    double error = distance(want.value, got.numbers[at].value);
    reals += want.tolerance != 0;
    if (error == 0 ||
        (isfinite(error) && error <= want.tolerance * fabs(want.value)))
      continue;
    if (error <= 1000 * sensitivity(wanted, nudged, at))
      unstable++;
    else if (wrong++ == 0)
      printf("number %ld is %.17g, not %.17g\n", at, got.numbers[at].value,
             want.value);
  }
  printf("numbers: %ld\nreals: %ld\nwrong: %ld\nunstable: %ld\n", wanted.count,
         reals, wrong, unstable);
  return 0;
}
