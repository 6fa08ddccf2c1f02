// Classes, numbered from 0. Each but the first has a predictor: its log odds against the first.
#include "likelihood/family.h"
#include "linalg/types.h"

namespace basisreg {
namespace {

class Multinomial final : public Likelihood {
 public:
  explicit Multinomial(const Response& response) : response_(response) {}

  Size predictors() const override { return response_.classes - 1; }

  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    const Size n = batch.rows;
    const Size count = predictors();
    Vector p(count);
    double sum = 0;
    for (Size i = 0; i < n; ++i) {
      const Observation row = observe(response_, batch.row[i]);
      const Size own = static_cast<Size>(row.y) - 1;
      const double loss =
          2 * row.weight * (find_chances(batch, i, p) - (own < 0 ? 0 : batch.eta[i + n * own]));
      sum += loss;
      if (batch.losses != nullptr) batch.losses[i] = loss;
      for (Size a = 0; a < count; ++a) {
        score[i + n * a] = row.weight * ((a == own ? 1 : 0) - p[a]);
        for (Size b = 0; b < count; ++b)
          weights[i + n * (a + count * b)] = row.weight * p[a] * ((a == b ? 1 : 0) - p[b]);
      }
    }
    return sum;
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    const Size n = batch.rows;
    const Size count = predictors();
    Vector p(count);
    Vector spread(count);
    for (Size i = 0; i < n; ++i) {
      find_chances(batch, i, p);
      for (Size a = 0; a < count; ++a) {
        spread[a] = variance[i + n * a * (count + 1)];
        for (Size b = 0; b < count; ++b) spread[a] -= 2 * variance[i + n * (a + count * b)] * p[b];
      }
      const double mean = p.dot(spread);
      const double weight = observe(response_, batch.row[i]).weight;
      for (Size a = 0; a < count; ++a) out.tilt[i + n * a] = weight * p[a] * (spread[a] - mean);
    }
  }

 private:
  // Sets the chances of a row's classes but the first. Gives the log of the sum of all the odds.
  static double find_chances(const Batch& batch, Size i, Vector& p) {
    for (Size a = 0; a < p.size(); ++a) p[a] = batch.eta[i + batch.rows * a];
    const double top = std::max(p.maxCoeff(), 0.0);
    for (Size a = 0; a < p.size(); ++a) p[a] = std::exp(p[a] - top);
    const double total = p.sum() + std::exp(-top);
    p /= total;
    return top + std::log(total);
  }

  Response response_;
};

[[maybe_unused]] const bool kMultinomialAdded = add_likelihood<Multinomial>("multinomial");

}  // namespace
}  // namespace basisreg
