// The CUDA file keeps the user's names, comments and lines. A nest becomes one
// kernel, whose last index runs along the contiguous axis.
// RUN: pemap-cc %s -o %t.cu
// RUN: FileCheck %s --input-file=%t.cu
// RUN: %compare %s --exact --seeds=1 --translate
#include "Inputs/data.h"

// CHECK: {{^}}#line [[@LINE+2]] "{{.*}}generated-cuda.c"
// CHECK-NEXT: {{^}}__host__ __device__ inline double halve(double value) {
static double halve(double value) { return value / 2; }

static double blend(double *image, const double *overlay, int height,
                    int width) {
  double brightness = 0;
#pragma scop
  for (int column = 0; column < width; column++)
    for (int row = 0; row < height; row++) {
      // The two pictures weigh the same.
      double mean =
          halve(image[row * width + column] + overlay[row * width + column]);
      image[row * width + column] = mean;
      brightness += mean;
    }
#pragma endscop
  return brightness;
}

// CHECK: {{^}}  pemap::Reduce<double, pemap::Sum> brightness;
// CHECK: {{^ *}}// The two pictures weigh the same.
// CHECK: {{^ *}}image[row * width + column] = mean;
// CHECK: {{^ *}}brightness += mean;
// CHECK: {{^}}__global__ void
// CHECK: {{^ *}}pemap::forEachIteration(grid, [&](long row_index, long column_index) {
// CHECK: {{^ *}}pemap::reduceGrid(
// CHECK-NOT: {{^}}__global__
// CHECK: {{^ *}}blend_{{[0-9]+}}_kernel<<<
// CHECK-NOT: {{^}}__global__
// CHECK: {{^}}int main(void) {

int main(void) {
  allocate();
  printf("%g\n", blend(a, b, n, m));
  show("blended");
}
