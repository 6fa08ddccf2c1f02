// The kernels for any processor.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "linalg/simd.h"

#define BASISREG_TARGET

namespace basisreg {
namespace {

constexpr Size kLanes = 2;
constexpr Size kStripColumns = 4;
constexpr Size kSquare = 2;
using Pack = double __attribute__((vector_size(8 * kLanes)));
using Bits = std::uint64_t __attribute__((vector_size(8 * kLanes)));

inline Pack load_first(const double* from, Size lanes) {
  return Pack{from[0], lanes > 1 ? from[1] : 0};
}

inline void store_first(double* to, Pack value, Size lanes) {
  to[0] = value[0];
  if (lanes > 1) to[1] = value[1];
}

inline void transpose_square(const double* from, Size step, double* to, Size stride) {
  to[0] = from[0];
  to[1] = from[step];
  to[stride] = from[1];
  to[stride + 1] = from[step + 1];
}

inline Pack root(Pack x) { return Pack{std::sqrt(x[0]), std::sqrt(x[1])}; }

#include "linalg/simd-algebra.h"
#include "linalg/simd-field.h"
// This one gathers them all.
#include "linalg/simd-cells.h"

}  // namespace

const Kernels& portable_kernels() {
  static const Kernels kKernels = make_kernels("portable");
  return kKernels;
}

}  // namespace basisreg
