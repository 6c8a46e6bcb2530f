// With every access checked, a kernel may not follow a pointer to the host's
// heap or stack, or read even one element too far.
// RUN: env PEMAP_CXX=g++ %emulatexx -O1 -fsanitize=kernel-address %s -o %t
// RUN: %t device | FileCheck %s
// RUN: %t pinned | FileCheck %s
// RUN: not --crash %t heap 2>&1 | FileCheck %s --check-prefix=HOST
// RUN: not --crash %t stack 2>&1 | FileCheck %s --check-prefix=HOST
// RUN: not --crash %t short 2>&1 | FileCheck %s --check-prefix=SHORT

// CHECK: total 30
// HOST: kernel 'weigh', {{.*}} reads address {{.*}}, which is neither device nor pinned memory
// SHORT: thread (3,0,0) reads offset 12 of a 12-byte allocation on device 0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Input {
  const int *values;
};

__constant__ int weights[4] = {1, 2, 3, 4};

__global__ void weigh(const Input *input, int *total) {
  __shared__ int terms[4];
  terms[threadIdx.x] = weights[threadIdx.x] * input->values[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0)
    *total = terms[0] + terms[1] + terms[2] + terms[3];
}

int main(int, char **argv) {
  int onStack[4] = {1, 2, 3, 4}, *values = onStack;
  const size_t bytes = strcmp(argv[1], "short") == 0 ? 12 : 16;
  if (strcmp(argv[1], "heap") == 0)
    values = static_cast<int *>(malloc(bytes));
  else if (strcmp(argv[1], "pinned") == 0)
    cudaMallocHost(&values, bytes);
  else if (strcmp(argv[1], "stack") != 0)
    cudaMalloc(&values, bytes);
  cudaMemcpy(values, onStack, bytes, cudaMemcpyDefault);

  Input onHost = {values}, *input;
  int *total;
  cudaMalloc(&input, sizeof onHost);
  cudaMallocHost(&total, sizeof *total);
  cudaMemcpy(input, &onHost, sizeof onHost, cudaMemcpyHostToDevice);
  weigh<<<1, 4>>>(input, total);
  cudaDeviceSynchronize();
  printf("total %d\n", *total);
}
