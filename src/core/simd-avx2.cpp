// The kernels for AVX2 with FMA. Off on Windows, where GCC misaligns the stack (GCC bug 54412).
#include <cstdint>

#include "simd.h"

namespace basisreg {

#if defined(__x86_64__) && !defined(_WIN32)

#define BASISREG_TARGET __attribute__((target("avx2,fma")))

namespace {
constexpr Size kLanes = 4;
#include "simd-body.h"
constexpr Kernels kKernels = make_kernels("avx2");
}  // namespace

const Kernels* avx2_kernels() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kKernels : nullptr;
}

#else

const Kernels* avx2_kernels() { return nullptr; }

#endif

}  // namespace basisreg
