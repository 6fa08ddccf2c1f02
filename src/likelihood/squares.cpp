#include "likelihood/squares.h"

#include <utility>

namespace basisreg {
namespace {

double response_at(const Columns& responses, Size response, Size row) {
  const Column& y = responses.columns[response];
  return (y.data[row] - y.shift) * y.factor;
}

class IndependentSquares final : public Likelihood {
 public:
  explicit IndependentSquares(Columns responses) : y_(std::move(responses)) {}

  bool is_quadratic() const override { return true; }

  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    double loss = 0;
    for (Size i = 0; i < batch.rows; ++i) {
      const double residual = response_at(y_, batch.response, batch.row[i]) - batch.eta[i];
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
    for_innovations(batch, [&](Size i, const Innovation& row) {
      const double white = row.white.value();
      loss += white * white;
      for (Size a = 0; a < 2; ++a) score[i + batch.rows * a] = row.map[a].value() * white;
      for (Size m = 0; m < 4; ++m) {
        weights[i + batch.rows * m] = row.map[m % 2].value() * row.map[m / 2].value();
      }
    });
    return loss;
  }

  double constant(const Batch& batch) const override {
    double sum = 0;
    Step step;
    for (Size i = 0; i < batch.rows; ++i) sum += step_at(batch, i, step).log_det.value();
    return sum;
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    for_innovations(batch, [&](Size i, const Innovation& row) {
      const double white = row.white.value();
      for (Size a = 0; a < 2; ++a) out.mixed[i + batch.rows * a] = -(row.map[a] * row.white)(0);
      for (Size m = 0; m < 4; ++m) {
        out.traces[0] += variance[i + batch.rows * m] * (row.map[m % 2] * row.map[m / 2])(0);
      }
      out.gains[0] -= 2 * white * row.white(0);
      out.traces[0] += row.step.log_det(0);
      out.curvature[0] += 2 * row.step.information * white * white;
    });
  }

 private:
  using Number = Jet<1, 1>;

  // What depends on the lag alone.
  struct Step {
    double lag = -1;
    Number own;
    Number carried;
    Number log_det;
    double information = 0;  // Fisher's, in the shape.
  };

  // A whitened residual, and what multiplies the row's residual and the previous one to give it.
  struct Innovation {
    const Step& step;
    Number map[2];
    Number white;
  };

  const Step& step_at(const Batch& batch, Size i, Step& last) const {
    const double lag = y_.serial.lag[batch.row[i]];
    if (lag == last.lag) return last;
    const Number rho = serial_correlation(batch.shapes[0], lag, whole_);
    const Number log_det = jet::log1p(-(rho * rho));
    const Number own = jet::exp(-0.5 * log_det);
    const double slope = rho(0) * own.value() * own.value();
    last = {lag, own, own * rho, log_det, slope * slope * (1 + rho.value() * rho.value())};
    return last;
  }

  template <typename Visit>
  void for_innovations(const Batch& batch, const Visit& visit) const {
    const double* weights = y_.serial.weights;
    Step step;
    for (Size i = 0; i < batch.rows; ++i) {
      const Size rows[2] = {batch.row[i], y_.serial.previous[batch.row[i]] - 1};
      Innovation row{step_at(batch, i, step), {step.own, -step.carried}, {}};
      for (Size a = 0; a < 2; ++a) {
        if (weights != nullptr) row.map[a] = std::sqrt(weights[rows[a]]) * row.map[a];
        const double residual =
            response_at(y_, batch.response, rows[a]) - batch.eta[i + batch.rows * a];
        row.white = row.white + residual * row.map[a];
      }
      visit(i, row);
    }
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
