// The kernels for any processor.
#include <cstdint>

#include "simd.h"

#define BASISREG_TARGET

namespace basisreg {
namespace {
constexpr Size kLanes = 2;
#include "simd-body.h"
constexpr Kernels kKernels = make_kernels("portable");
}  // namespace

const Kernels& portable_kernels() { return kKernels; }

}  // namespace basisreg
