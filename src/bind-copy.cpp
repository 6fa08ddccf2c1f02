// Copies of a user's columns and code, for a fit to keep.
#include <algorithm>
#include <cstddef>
#include <memory>

#include "bind.h"
#include "linalg/runtime.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

using bind::Index;

namespace {

constexpr std::size_t kHugePageBytes = std::size_t{1} << 21;

// Most of the time of a long copy goes to faults on new pages, so we ask for few and large ones.
void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % kHugePageBytes, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace

// A vector in memory of its own. Anything else, a matrix too, is never changed in place.
// [[Rcpp::export(rng = false)]]
SEXP cpp_copy(SEXP x) {
  if (Rf_isVector(x) == 0 || Rf_isMatrix(x) != 0) return x;
  if (TYPEOF(x) != REALSXP) return Rf_duplicate(x);
  constexpr Index kBlock = 2 * kHugePageBytes / sizeof(double);
  const Index size = Rf_xlength(x);
  Rcpp::NumericVector copy(Rcpp::no_init(size));
  const double* from = REAL_RO(x);
  double* to = copy.begin();
  prefer_huge_pages(to, static_cast<std::size_t>(size) * sizeof(double));
  basisreg::parallel_for(basisreg::count_blocks(size, kBlock), 2.0 * kBlock, [&](Index block) {
    const Index first = block * kBlock;
    std::copy_n(from + first, std::min(kBlock, size - first), to + first);
  });
  DUPLICATE_ATTRIB(copy, x);
  return copy;
}

// Is code made only of names and plain constants, so that it refers to no environment?
// [[Rcpp::export(rng = false)]]
bool cpp_is_bare(SEXP code) {
  if (TYPEOF(code) == SYMSXP || Rf_isNull(code) != 0) return true;
  if (Rf_isObject(code) != 0) return false;
  if (TYPEOF(code) != LANGSXP) return Rf_isVectorAtomic(code) != 0;
  for (SEXP rest = code; Rf_isNull(rest) == 0; rest = CDR(rest)) {
    if (!cpp_is_bare(CAR(rest))) return false;
  }
  return Rf_isNull(Rf_getAttrib(code, Rf_install("srcref"))) != 0;
}
