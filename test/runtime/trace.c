// PEMAP_TRACE gives valid JSON whose slices nest, with the program's own names.
// RUN: %emulate %s -o %t
// RUN: env PEMAP_TARGET=gpu PEMAP_COPY_SLOT=1024 OMP_NUM_THREADS=2 PEMAP_STATS=%t.stats PEMAP_TRACE=%t.json %t
// RUN: %python %S/Inputs/read_trace.py %t.json %t.stats | FileCheck %s --check-prefix=GPU
// GPU: GPU: download größe
// GPU-NEXT: GPU: kernel a "b"\c.c:102
// GPU-NEXT: GPU: upload input
// GPU-NEXT: Host: check overlaps
// GPU-NEXT: Host: download größe
// GPU-NEXT: Host: nest a "b"\c.c:102
// GPU-NEXT: Host: region a "b"\c.c:101
// GPU-NEXT: Host: upload input
// GPU-NEXT: Host: wait
// GPU-NEXT: several streams

// RUN: env PEMAP_TARGET=threads PEMAP_STATS=%t.stats PEMAP_TRACE=%t.json %t
// RUN: %python %S/Inputs/read_trace.py %t.json %t.stats | FileCheck %s --check-prefix=THREADS
// THREADS: Host: threads
// THREADS-NEXT: 0 streams

// RUN: env PEMAP_TARGET=gpu PEMAP_TRACE=%t.missing/trace.json %t 2>&1 | FileCheck %s --check-prefix=UNWRITABLE
// UNWRITABLE: pemap: warning: cannot write PEMAP_TRACE to '{{.*}}trace.json'
// UNWRITABLE-NOT: warning

// With CUDA's runtime an NVTX tool sees the ranges, even where there is no GPU.
// RUN: %if nvcc %{ pemap-cc %s -o %t.cuda %}
// RUN: %if nvcc %{ nvcc -shared -Xcompiler -fPIC %S/Inputs/nvtx_tool.c -o %t.so %}
// RUN: %if nvcc %{ env PEMAP_TARGET=threads NVTX_INJECTION64_PATH=%t.so %t.cuda | FileCheck %s --check-prefix=NVTX %}
// NVTX: push region a "b"\c.c:101
// NVTX-NEXT: push nest a "b"\c.c:102
// NVTX-NEXT: push check overlaps
// NVTX-NEXT: pop
// NVTX-NEXT: push threads
// NVTX-COUNT-3: pop
#include <pemap.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 20000 };
static double input[N], größe[N];

#line 100 "a \"b\"\\c.c"
static void scale(void) {
  PEMAP_LOOP_START;
  for (int i = 0; i < N; i++)
    größe[i] = 2 * input[i] + 1;
  PEMAP_LOOP_END;
}

int main(void) {
  atexit(scale);
  scale();
  // A child adds nothing to the file.
  if (fork() == 0)
    exit(0);
  wait(NULL);
  return größe[N - 1] != 1;
}
