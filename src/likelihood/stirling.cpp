#include <cstdint>
#include <cstring>

#include "likelihood/jet.h"

namespace basisreg {
namespace {

// From here on, these multiples of x^-1, x^-3, ... give the error to rounding.
constexpr double kAsymptotic = 10;
constexpr double kStirlingTerms[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                     1.0 / 1188, -691.0 / 360360, 1.0 / 156};

// Adds a multiple of (x - 1/2) log x - x.
void add_stirling(double sign, double x, Series& to) {
  const double r = 1 / x;
  const double logarithm = std::log(x);
  to[0] += sign * ((x - 0.5) * logarithm - x);
  to[1] += sign * (logarithm - r / 2);
  to[2] += sign * (r + r * r / 2);
  to[3] -= sign * r * r * (1 + r);
}

Series find_stirling_series(double x) {
  Series out{};
  const double start = x;
  double product = 1;
  while (x < kAsymptotic) {
    const double r = 1 / x;
    product *= x;
    out = {0, out[1] - r, out[2] + r * r, out[3] - 2 * r * r * r};
    x += 1;
  }
  if (x > start) {
    out[0] = -std::log(product);
    add_stirling(1, x, out);
    add_stirling(-1, start, out);
  }
  const double r = 1 / x;
  double power = r;
  double degree = 1;
  for (const double multiple : kStirlingTerms) {
    double term = multiple * power;
    for (int order = 0; order < 4; term *= -(degree + order) * r, ++order) out[order] += term;
    power *= r * r;
    degree += 2;
  }
  return out;
}

}  // namespace

// Counts repeat, and most rows share their shapes, so the last few values are kept.
Series stirling_series(double x) {
  constexpr int kBits = 8;
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  struct Kept {
    double x = -1;
    Series series{};
  };
  static thread_local Kept kept[1 << kBits];
  if (!(x > 0)) return {HUGE_VAL, 0, 0, 0};
  std::uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  Kept& slot = kept[(bits ^ bits >> 32) * kGoldenRatio >> (64 - kBits)];
  if (slot.x != x) slot = {x, find_stirling_series(x)};
  return slot.series;
}

}  // namespace basisreg
