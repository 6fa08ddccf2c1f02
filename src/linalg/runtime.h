// Threads and interrupts.
#ifndef BASISREG_LINALG_RUNTIME_H
#define BASISREG_LINALG_RUNTIME_H

#include <cstddef>
#include <functional>

namespace basisreg {

// What the host program decides. Both functions are called from the main thread only.
struct Host {
  int (*threads)();
  void (*check_interrupt)();  // Throws to stop.
};

void set_host(Host host);

// Lets the host stop a long computation. Does nothing inside a parallel region.
void poll();

// The kernels of dense algebra do about so many operations in the time of a plain one.
constexpr double kDenseSpeed = 16;

// Runs task(0), ..., task(count - 1), each costing about `flops`. Tasks write to separate places,
// and their division never depends on the number of threads, so neither do results.
void parallel_for(std::ptrdiff_t count, double flops,
                  const std::function<void(std::ptrdiff_t)>& task);

}  // namespace basisreg

#endif
