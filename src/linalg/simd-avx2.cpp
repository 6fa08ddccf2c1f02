// The kernels for AVX2 with FMA. Off on Windows, where GCC misaligns the stack (GCC bug 54412).
#include <algorithm>
#include <cstdint>

#include "linalg/simd.h"

#if defined(__x86_64__) && !defined(_WIN32)
#include <immintrin.h>

#define BASISREG_TARGET __attribute__((target("avx2,fma")))

namespace basisreg {
namespace {

constexpr Size kLanes = 4;
constexpr Size kStripColumns = 4;
#include "linalg/simd-x86.h"

BASISREG_TARGET inline Pack load_first(const double* from, Size lanes) {
  return _mm256_maskload_pd(
      from, _mm256_cmpgt_epi64(_mm256_set1_epi64x(lanes), _mm256_setr_epi64x(0, 1, 2, 3)));
}

// A masked store is slow on many processors.
BASISREG_TARGET inline void store_first(double* to, Pack value, Size lanes) {
  if (lanes == kLanes) return _mm256_storeu_pd(to, value);
  to[0] = value[0];
  if (lanes > 1) to[1] = value[1];
  if (lanes > 2) to[2] = value[2];
}

BASISREG_TARGET inline Pack root(Pack x) { return _mm256_sqrt_pd(x); }

#include "linalg/simd-algebra.h"
#include "linalg/simd-field.h"
// This one gathers them all.
#include "linalg/simd-cells.h"

}  // namespace

const Kernels* avx2_kernels() {
  static const Kernels kKernels = make_kernels("avx2");
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kKernels : nullptr;
}

}  // namespace basisreg
#else
const basisreg::Kernels* basisreg::avx2_kernels() { return nullptr; }
#endif
