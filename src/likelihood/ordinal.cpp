// Ordered classes, numbered from 0, by cumulative logits (McCullagh, JRSS B 42, 1980). The first
// predictor moves a logistic variable, and the others are the cut points between the classes.
#include <algorithm>

#include "likelihood/family.h"

namespace basisreg {
namespace {

class Ordinal final : public Likelihood {
 public:
  explicit Ordinal(const Response& response) : response_(response) {}

  Size predictors() const override { return response_.classes; }

  // The loss is convex, so its own curvature serves for the expected.
  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    const Size n = batch.rows;
    const Size count = predictors();
    std::fill_n(score, n * count, 0.0);
    std::fill_n(weights, n * count * count, 0.0);
    double sum = 0;
    for (Size i = 0; i < n; ++i) {
      double own = 0;
      for_gaps(batch, i, [&](Size a, Size b, const Gap& loss) {
        own += loss.value();
        score[i + n * a] -= loss(0) / 2;
        score[i + n * b] += loss(0) / 2;
        for (const Size k : {a, b}) {
          weights[i + n * k * (count + 1)] += loss(0, 0) / 2;
          weights[i + n * (k + count * (a + b - k))] -= loss(0, 0) / 2;
        }
      });
      sum += own;
      if (batch.losses != nullptr) batch.losses[i] = own;
    }
    return sum;
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    const Size n = batch.rows;
    for (Size i = 0; i < n; ++i) {
      const auto at = [&](Size a, Size b) { return variance[i + n * (a + predictors() * b)]; };
      for_gaps(batch, i, [&](Size a, Size b, const Gap& loss) {
        const double tilt = (at(a, a) + at(b, b) - at(a, b) - at(b, a)) * loss(0, 0, 0) / 2;
        out.tilt[i + n * a] += tilt;
        out.tilt[i + n * b] -= tilt;
      });
    }
  }

 private:
  using Gap = Jet<1, 3>;

  // A class's chance is a product of three functions, each of one predictor less another.
  template <typename Add>
  void for_gaps(const Batch& batch, Size i, const Add& add) const {
    const Observation row = observe(response_, batch.row[i]);
    const auto below = static_cast<Size>(row.y);
    const Size above = below + 1 < predictors() ? below + 1 : 0;
    const auto gap = [&](Size a, Size b) {
      return Gap::variable(batch.eta[i + batch.rows * a] - batch.eta[i + batch.rows * b], 0);
    };
    const double multiple = -2 * row.weight;
    if (above > 0) add(above, 0, multiple * log_logistic(gap(above, 0)));
    if (below > 0) add(0, below, multiple * log_logistic(gap(0, below)));
    if (above > 0 && below > 0) add(above, below, multiple * jet::log1mexp(gap(above, below)));
  }

  Response response_;
};

[[maybe_unused]] const bool kOrdinalAdded = add_likelihood<Ordinal>("ordinal");

}  // namespace
}  // namespace basisreg
