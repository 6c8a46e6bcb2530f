// What nvcc declares in every source without an #include, beyond the runtime's
// API. Annotated CUDA sources get it on the emulator too.
#ifndef PEMAP_EMULATOR_CUDA_BUILTINS_H
#define PEMAP_EMULATOR_CUDA_BUILTINS_H

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN: the names are CUDA's.
#define PEMAP_EXTREMES(Result, Left, Right)                                    \
  inline Result min(Left a, Right b) {                                         \
    return (Result)b < (Result)a || a != a ? b : a;                            \
  }                                                                            \
  inline Result max(Left a, Right b) {                                         \
    return (Result)b > (Result)a || a != a ? b : a;                            \
  }
#define PEMAP_MIXED_EXTREMES(Wider, Other)                                     \
  PEMAP_EXTREMES(Wider, Wider, Wider)                                          \
  PEMAP_EXTREMES(Wider, Wider, Other)                                          \
  PEMAP_EXTREMES(Wider, Other, Wider)                                          \
  PEMAP_EXTREMES(Other, Other, Other)
PEMAP_MIXED_EXTREMES(unsigned, int)
PEMAP_MIXED_EXTREMES(unsigned long, long)
PEMAP_MIXED_EXTREMES(unsigned long long, long long)
PEMAP_MIXED_EXTREMES(double, float)
#undef PEMAP_MIXED_EXTREMES
#undef PEMAP_EXTREMES

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

#define PEMAP_VECTORS(name, T)                                                 \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                           \
  struct alignas(4 * sizeof(T) > 16 ? 16 : 4 * sizeof(T)) name##4 {            \
    T x, y, z, w;                                                              \
  };                                                                           \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                   \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
PEMAP_VECTORS(uchar, unsigned char)
PEMAP_VECTORS(int, int)
PEMAP_VECTORS(uint, unsigned)
PEMAP_VECTORS(float, float)
PEMAP_VECTORS(double, double)
#undef PEMAP_VECTORS
struct float3 {
  float x, y, z;
};
inline float3 make_float3(float x, float y, float z) { return {x, y, z}; }
// NOLINTEND

#endif // PEMAP_EMULATOR_CUDA_BUILTINS_H
