// The tensor cores' product of doubles, at full precision.
#ifndef PEMAP_CONTRACTION_TENSOR_H
#define PEMAP_CONTRACTION_TENSOR_H

#include <pemap/boxes.h>
#include <pemap/grid.h>

namespace pemap::detail {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool hasTensorCores = false;
#else
constexpr bool hasTensorCores = true;
#endif

/// A lane's coordinates, which the PTX ISA calls groupID and threadID_in_group.
struct FragmentPlace {
  int group, inGroup;

  PEMAP_DEVICE_INLINE static FragmentPlace ofThisLane() {
    return {int(threadIdx.x % warpThreads / 4), int(threadIdx.x % 4)};
  }
};

/// A warp's C += A B, where A is 16 x 4 and B is 4 x 8. As in the PTX ISA's
/// "Matrix Fragments for mma.m16n8k4", the lane at {g, t} holds
///
///   a0 = A[g][t]                  c0, c1 = C[g][2t],     C[g][2t + 1]
///   a1 = A[g + 8][t]              c2, c3 = C[g + 8][2t], C[g + 8][2t + 1]
///   b  = B[t][g]
///
/// The fragments of mma.m8n8k4 are those of either half.
PEMAP_DEVICE_INLINE void multiplyFragments(double &c0, double &c1, double &c2,
                                           double &c3, double a0, double a1,
                                           double b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
               "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3)
               : "d"(a0), "d"(a1), "d"(b));
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto multiplyHalf = [b](double &even, double &odd, double a) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 "
                 "{%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(even), "+d"(odd)
                 : "d"(a), "d"(b));
  };
  multiplyHalf(c0, c1, a0);
  multiplyHalf(c2, c3, a1);
#else
  // The emulator's stand-in fetches each element from the lane that holds it.
  const auto from = [](double held, int group, int inGroup) {
    return __shfl_sync(wholeWarp, held, group * 4 + inGroup);
  };
  const auto [g, t] = FragmentPlace::ofThisLane();
  for (int k = 0; k < 4; ++k) {
    const double upper = from(a0, g, k), lower = from(a1, g, k);
    const double even = from(b, 2 * t, k), odd = from(b, 2 * t + 1, k);
    c0 += upper * even;
    c1 += upper * odd;
    c2 += lower * even;
    c3 += lower * odd;
  }
#endif
}

} // namespace pemap::detail

#endif // PEMAP_CONTRACTION_TENSOR_H
