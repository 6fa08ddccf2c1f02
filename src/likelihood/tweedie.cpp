// A Poisson number of gamma variables, summed. The second shape is the logit of the power less 1.
// The spread is that at the typical mean, which does not move with the power as the dispersion
// does.
#include "likelihood/tweedie.h"

#include "likelihood/family.h"

namespace basisreg {
namespace {

struct Tweedie : Family {
  static constexpr int kShapes = 2;

  // 2 less the power.
  template <typename S>
  static S gap(const S* shapes) {
    return jet::inverse(1 + jet::exp(shapes[1]));
  }

  template <typename S>
  static S log_dispersion(double unit, const S* shapes) {
    return 2 * shapes[0] + std::log(unit) * gap(shapes);
  }

  template <typename T, typename S>
  static T deviance(Observation row, const Mean<T>& mean, const S* shapes) {
    const S low = gap(shapes);
    const T relative = mean.log() - std::log(row.unit);
    const T jumps = 2 * row.weight * jet::exp(low * relative - 2 * shapes[0]);
    if (row.y == 0) return jumps * jet::inverse(low);
    return jumps * (jet::inverse(low) + row.y * jet::inverse((1 - low) * mean.value()));
  }

  // Third derivatives that take the power twice are never used, and are left out.
  template <typename S>
  static S constant(Observation row, const S* shapes) {
    if (row.y == 0) return S{};
    const S low = gap(shapes);
    const S shape = jet::exp(-shapes[1]);
    const S z = (1 + shape) * (std::log(row.weight) - 2 * shapes[0]) - jet::log(low) +
                shape * (std::log(row.y / row.unit) - jet::log(1 - low));
    const TweedieSeries f = tweedie_series(value_of(z), value_of(shape));
    const S moved = shape - value_of(shape);
    return -2 * compose({f.value, f.z, f.zz, f.zzz}, z) -
           moved * (2 * compose({f.shape, f.z_shape, f.zz_shape, 0}, z) + f.shape_shape * moved);
  }

  static double information(Observation row, const InverseLink& at, const double* shapes) {
    return row.weight *
           std::exp((gap(shapes) - 2) * std::log(at.mean[0]) - log_dispersion(row.unit, shapes));
  }
};

[[maybe_unused]] const bool kTweedieAdded = add_family<Tweedie>("tweedie");

}  // namespace
}  // namespace basisreg
