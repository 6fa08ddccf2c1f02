// The algebra for AVX-512. A cell's twelve coefficients do not fill its registers, so cells keep
// the kernels for AVX2.
#include <algorithm>
#include <cstdint>

#include "linalg/simd.h"

#if defined(__x86_64__) && !defined(_WIN32)
#include <immintrin.h>

#define BASISREG_TARGET __attribute__((target("avx512f,avx512dq,avx512vl,avx2,fma")))

namespace basisreg {
namespace {

constexpr Size kLanes = 8;
constexpr Size kStripColumns = 8;
#include "linalg/simd-x86.h"

BASISREG_TARGET inline Pack load_first(const double* from, Size lanes) {
  return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1U << lanes) - 1), from);
}

BASISREG_TARGET inline void store_first(double* to, Pack value, Size lanes) {
  _mm512_mask_storeu_pd(to, static_cast<__mmask8>((1U << lanes) - 1), value);
}

BASISREG_TARGET inline Pack root(Pack x) { return _mm512_maskz_sqrt_pd(0xFF, x); }

#include "linalg/simd-algebra.h"
#include "linalg/simd-field.h"

}  // namespace

const Kernels* avx512_kernels() {
  const bool supported = avx2_kernels() != nullptr && __builtin_cpu_supports("avx512dq") &&
                         __builtin_cpu_supports("avx512vl");
  if (!supported) return nullptr;
  static const Kernels kKernels = [] {
    Kernels out = *avx2_kernels();
    set_algebra("avx512", out);
    set_field(out);
    return out;
  }();
  return &kKernels;
}

}  // namespace basisreg
#else
const basisreg::Kernels* basisreg::avx512_kernels() { return nullptr; }
#endif
