#include "likelihood/link.h"

namespace basisreg {
namespace {

constexpr double kPiValue = 3.14159265358979323846;

// Past this, the normal distribution's tail is too small for a double to divide by.
constexpr double kFarthestProbit = 36;

// eta^p, for a positive eta.
InverseLink power_link(double eta, double p) {
  const double mean = eta > 0 ? std::pow(eta, p) : -1;
  const double slope = p * mean / eta;
  const double bend = (p - 1) * slope / eta;
  return {{mean, slope, bend, (p - 2) * bend / eta}, 1 - mean};
}

}  // namespace

InverseLink invert_link(Link link, double eta) {
  switch (link) {
    case Link::kLogit: {
      const double odds = std::exp(-std::abs(eta));
      const double large = 1 / (1 + odds);
      const double p = eta > 0 ? large : odds * large;
      const double q = eta > 0 ? odds * large : large;
      return {{p, p * q, p * q * (q - p), p * q * (1 - 6 * p * q)}, q};
    }
    case Link::kProbit: {
      const double z = std::clamp(eta, -kFarthestProbit, kFarthestProbit);
      const double density = std::exp(-z * z / 2) / std::sqrt(2 * kPiValue);
      return {{std::erfc(-z / std::sqrt(2.0)) / 2, density, -z * density, (z * z - 1) * density},
              std::erfc(z / std::sqrt(2.0)) / 2};
    }
    case Link::kCauchit: {
      const double r = 1 / (1 + eta * eta);
      const double density = r / kPiValue;
      return {{std::atan2(1, -eta) / kPiValue, density, -2 * eta * r * density,
               (6 * eta * eta - 2) * r * r * density},
              std::atan2(1, eta) / kPiValue};
    }
    case Link::kCloglog: {
      const double hazard = std::exp(eta);
      const double slope = std::exp(eta - hazard);
      const double rate = slope > 0 ? 1 - hazard : 0;
      return {{-std::expm1(-hazard), slope, slope * rate, slope * (rate * rate + rate - 1)},
              std::exp(-hazard)};
    }
    case Link::kLog: {
      const double mean = std::exp(eta);
      return {{mean, mean, mean, mean}, 1 - mean};
    }
    case Link::kSqrt:
      return power_link(eta, 2);
    case Link::kInverseSquare:
      return power_link(eta, -0.5);
    case Link::kInverse: {
      const double r = 1 / eta;
      return {{r, -r * r, 2 * r * r * r, -6 * r * r * r * r}, 1 - r};
    }
    case Link::kIdentity:
      break;
  }
  return {{eta, 1, 0, 0}, 1 - eta};
}

}  // namespace basisreg
