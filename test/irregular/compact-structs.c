// Whole structures are appended; the last three loops only look like that.
// RUN: %compare %s --exact --seeds=1
// RUN: pemap-cc -fsyntax-only -Rpass=pemap %s 2>&1 | FileCheck %s
// RUN: cp %s %t.cpp && %compare %t.cpp --exact --seeds=1
// expect: any
#include <pemap.h>
#include <stdio.h>
#include <string.h>

enum { Length = 3000 };
struct particle { double x; int id; };
static struct particle in[Length], out[Length];

static void show(int kept) {
  double sum = 0;
  for (int i = 0; i < Length; i++)
    sum += (out[i].x + out[i].id) * (i % 89 + 1);
  printf("%d %.0f\n", kept, sum);
  memset(out, 0, sizeof out);
}

int main(int argc, char **argv) {
  int n = Length - argc, kept = 0;
  for (int i = 0; i < n; i++)
    in[i].x = i * 7 % 11, in[i].id = i;

  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: loop runs in parallel
  for (int i = 0; i < n; i++)
    if (in[i].x > 4)
      out[kept++] = in[i];
  PEMAP_LOOP_END;
  show(kept);

  struct particle *next = out + 2;
  PEMAP_LOOP_START;
  // CHECK: :[[@LINE+1]]:3: remark: loop runs in parallel
  for (int i = 0; i < n; i++)
    if (in[i].x > 8)
      *next++ = in[i];
  PEMAP_LOOP_END;
  show((int)(next - out));

  kept = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    if (in[i].x > 9)
      memcpy(&out[kept++], &in[i], sizeof *in);
  PEMAP_LOOP_END;
  show(kept);

  kept = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    kept += in[i].id, memcpy(&in[i].id, &kept, sizeof kept);
  PEMAP_LOOP_END;
  show(kept);

  kept = 0;
  PEMAP_LOOP_START;
  for (int i = 0; i < n; i++)
    if (in[i].x > 2)
      out[i] = in[kept++];
  PEMAP_LOOP_END;
  show(kept);
}
