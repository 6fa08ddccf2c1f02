#include "linalg/runtime.h"

#include <algorithm>
#include <cmath>
#include <exception>

#include "linalg/simd.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace basisreg {
namespace {

// About a millisecond. On shared cores, threads spin for longer than that at each barrier.
constexpr double kFlopsWorthThreads = 2e6;
constexpr double kFlopsBetweenPolls = 2e9;

Host current_host{[] { return 1; }, [] {}};

const Kernels* widest_kernels(int lanes) {
  if (lanes >= 8 && avx512_kernels() != nullptr) return avx512_kernels();
  return lanes >= 4 && avx2_kernels() != nullptr ? avx2_kernels() : &portable_kernels();
}

const Kernels*& current_kernels() {
  static const Kernels* current = widest_kernels(8);
  return current;
}

bool in_parallel() {
#ifdef _OPENMP
  return omp_in_parallel() != 0;
#else
  return false;
#endif
}

void run_batch(std::ptrdiff_t first, std::ptrdiff_t last, [[maybe_unused]] int threads,
               const std::function<void(std::ptrdiff_t)>& task) {
#ifdef _OPENMP
  if (threads > 1) {
    std::exception_ptr failure;  // An exception must not cross the edge of the region.
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (std::ptrdiff_t i = first; i < last; ++i) {
      try {
        task(i);
      } catch (...) {
#pragma omp critical(basisreg_failure)
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  for (std::ptrdiff_t i = first; i < last; ++i) task(i);
}

}  // namespace

void set_host(Host host) { current_host = host; }

void poll() {
  if (!in_parallel()) current_host.check_interrupt();
}

void parallel_for(std::ptrdiff_t count, double flops,
                  const std::function<void(std::ptrdiff_t)>& task) {
  if (static_cast<double>(count) * flops < kFlopsWorthThreads || in_parallel()) {
    run_batch(0, count, 1, task);
    return;
  }
  const int threads = count > 1 ? current_host.threads() : 1;
  const auto batch = threads * static_cast<std::ptrdiff_t>(std::ceil(kFlopsBetweenPolls / flops));
  for (std::ptrdiff_t first = 0; first < count; first += batch) {
    run_batch(first, std::min(count, first + batch), threads, task);
    poll();
  }
}

const Kernels& kernels() { return *current_kernels(); }

void limit_lanes(int lanes) { current_kernels() = widest_kernels(lanes); }

}  // namespace basisreg
