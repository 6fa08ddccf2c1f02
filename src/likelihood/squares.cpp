#include "likelihood/squares.h"

#include <utility>

namespace basisreg {
namespace {

class IndependentSquares final : public Likelihood {
 public:
  explicit IndependentSquares(Columns responses) : y_(std::move(responses)) {}

  bool is_quadratic() const override { return true; }

  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    double loss = 0;
    const Column y = y_.columns[batch.response];
    for (Size i = 0; i < batch.rows; ++i) {
      const double residual = (y.data[batch.row[i]] - y.shift) * y.factor - batch.eta[i];
      weights[i] = y_.weights == nullptr ? 1 : y_.weights[batch.row[i]];
      score[i] = weights[i] * residual;
      loss += score[i] * residual;
    }
    return loss;
  }

 private:
  Columns y_;
};

class SerialSquares final : public Likelihood {
 public:
  SerialSquares(Columns responses, bool whole_lags)
      : y_(std::move(responses)), whole_(whole_lags) {}

  Size predictors() const override { return 2; }
  Size shapes() const override { return 1; }
  bool is_quadratic() const override { return true; }

  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    double loss = 0;
    const Size n = batch.rows;
    for_innovations(batch, [&](Size i, const Step& step, const Pair& roots, const Pair& residuals) {
      const Pair map = step.map * roots;
      const double white = (map * residuals).sum();
      loss += white * white;
      score[i] = map[0] * white;
      score[i + n] = map[1] * white;
      weights[i] = map[0] * map[0];
      weights[i + n] = weights[i + 2 * n] = map[0] * map[1];
      weights[i + 3 * n] = map[1] * map[1];
    });
    return loss;
  }

  double constant(const Batch& batch) const override {
    double sum = 0;
    for_steps(batch, [&](Size /*i*/, const Step& step) { sum += step.log_det.value(); });
    return sum;
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    const Size n = batch.rows;
    double traces = 0;
    double gains = 0;
    double curvature = 0;
    for_innovations(batch, [&](Size i, const Step& step, const Pair& roots, const Pair& residuals) {
      const Pair map = step.map * roots;
      const Pair slope = step.slope * roots;
      const double white = (map * residuals).sum();
      const double move = (slope * residuals).sum();
      out.mixed[i] = -(slope[0] * white + map[0] * move);
      out.mixed[i + n] = -(slope[1] * white + map[1] * move);
      traces += 2 * (slope[0] * (variance[i] * map[0] + variance[i + n] * map[1]) +
                     slope[1] * (variance[i + 2 * n] * map[0] + variance[i + 3 * n] * map[1])) +
                step.log_det(0);
      gains -= 2 * white * move;
      curvature += 2 * step.information * white * white;
    });
    out.traces[0] += traces;
    out.gains[0] += gains;
    out.curvature[0] += curvature;
  }

 private:
  using Number = Jet<1, 1>;
  using Pair = Eigen::Array2d;  // For a row and the one before it.

  // What depends on the lag alone.
  struct Step {
    Pair map;    // The multiples of the two residuals that whiten them,
    Pair slope;  // and their derivatives in the shape.
    Number log_det;
    double information;  // Fisher's, in the shape.
  };

  Step step_at(double shape, double lag) const {
    const Number rho = serial_correlation(shape, lag, whole_);
    const Number log_det = jet::log1p(-(rho * rho));
    const Number own = jet::exp(-0.5 * log_det);
    const Number carried = -(own * rho);
    const double slope = rho(0) * own.value() * own.value();
    return {{own.value(), carried.value()},
            {own(0), carried(0)},
            log_det,
            slope * slope * (1 + rho.value() * rho.value())};
  }

  template <typename Visit>
  void for_steps(const Batch& batch, const Visit& visit) const {
    for (Size i = 0; i < batch.rows;) {
      const double lag = y_.serial.lag[batch.row[i]];
      const Step step = step_at(batch.shapes[0], lag);
      do {
        visit(i, step);
      } while (++i < batch.rows && y_.serial.lag[batch.row[i]] == lag);
    }
  }

  // Gives each row's step, with the roots of the two weights and the two residuals.
  template <typename Visit>
  [[gnu::flatten]] void for_innovations(const Batch& batch, const Visit& visit) const {
    const double* weights = y_.serial.weights;
    const Column y = y_.columns[batch.response];
    for_steps(batch, [&](Size i, const Step& step) {
      const Size row = batch.row[i];
      const Size before = y_.serial.previous[row] - 1;
      const Pair roots =
          weights == nullptr ? Pair(1, 1) : Pair(Pair(weights[row], weights[before]).sqrt());
      const Pair eta(batch.eta[i], batch.eta[i + batch.rows]);
      visit(i, step, roots, (Pair(y.data[row], y.data[before]) - y.shift) * y.factor - eta);
    });
  }

  Columns y_;
  bool whole_;
};

}  // namespace

Jet<1, 1> serial_correlation(double shape, double lag, bool whole_lags) {
  if (lag == kInfinity) return {};
  const double rho = whole_lags ? std::tanh(shape) : 1 / (1 + std::exp(-shape));
  const double slope = whole_lags ? 1 - rho * rho : rho * (1 - rho);
  return {{std::pow(rho, lag), lag * std::pow(rho, lag - 1) * slope}};
}

std::unique_ptr<Likelihood> sum_of_squares(const Columns& responses, bool whole_lags) {
  if (responses.serial.lag == nullptr) return std::make_unique<IndependentSquares>(responses);
  return std::make_unique<SerialSquares>(responses, whole_lags);
}

}  // namespace basisreg
