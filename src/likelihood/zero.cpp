#include "likelihood/zero.h"

#include <cmath>

namespace basisreg {
namespace {

class ZeroLikelihood final : public Likelihood {
 public:
  ZeroLikelihood(const Response& response, const Density& density, bool hurdle)
      : response_(response), density_(density), hurdle_(hurdle) {}

  Size predictors() const override { return 2; }
  Size shapes() const override { return density_.shapes; }

  double expand(const Batch& batch, bool expected, double* score, double* weights) const override {
    const Size n = batch.rows;
    double sum = 0;
    for (Size i = 0; i < n; ++i) {
      const Mean<Jet<1, 2>> mean(response_.link, Jet<1, 2>::variable(batch.eta[i], 0));
      if (!density_.allows(mean.at())) return std::nan("");
      const auto loss = row_loss<Jet<2, 2>>(
          batch, i, [&](Observation row) { return density_.deviance(row, mean, batch.shapes); });
      sum += loss.value();
      if (batch.losses != nullptr) batch.losses[i] = loss.value();
      for (int a = 0; a < 2; ++a) score[i + n * a] = -loss(a) / 2;
      for (int m = 0; m < 4; ++m) weights[i + n * m] = loss(m % 2, m / 2) / 2;
      if (expected) expect(batch, i, mean, weights + i);
    }
    return std::isfinite(sum) ? sum : HUGE_VAL;
  }

  double constant(const Batch& batch) const override {
    double sum = 0;
    for (Size i = 0; density_.shapes > 0 && i < batch.rows; ++i) {
      double repeats = 0;
      const Observation row = one_case(batch.row[i], repeats);
      if (row.y > 0) sum += repeats * density_.constant(row, batch.shapes);
    }
    return sum;
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    const Size n = batch.rows;
    for (Size i = 0; i < n; ++i) {
      const Mean<Jet<2, 3>> mean(response_.link, Jet<2, 3>::variable(batch.eta[i], 0));
      const auto shape = Jet<2, 3>::variable(density_.shapes > 0 ? batch.shapes[0] : 0, 1);
      const auto loss = row_loss<Jet<3, 3>>(
          batch, i, [&](Observation row) { return density_.loss(row, mean, &shape); });
      const auto contracted = [&](int along) {
        double sum = 0;
        for (int m = 0; m < 4; ++m) sum += variance[i + n * m] * loss(m % 2, m / 2, along);
        return sum / 2;
      };
      for (int a = 0; a < 2; ++a) out.tilt[i + n * a] = contracted(a);
      if (density_.shapes == 0) continue;
      for (int a = 0; a < 2; ++a) out.mixed[i + n * a] = loss(a, kShape) / 2;
      out.curvature[0] += loss(kShape, kShape);
      out.gains[0] -= loss(kShape);
      out.traces[0] += contracted(kShape);
    }
  }

 private:
  // The variables are the two predictors, and then the shape.
  static constexpr int kShape = 2;

  // One case of a row, whose weight is its trials. `repeats` is their number.
  Observation one_case(Size row, double& repeats) const {
    Observation out = observe(response_, row);
    repeats = out.weight / out.trials;
    out.weight = out.trials;
    return out;
  }

  template <typename Wide, typename Loss>
  Wide row_loss(const Batch& batch, Size i, const Loss& family) const {
    double repeats = 0;
    Observation row = one_case(batch.row[i], repeats);
    const auto loss_at = [&](double y) {
      row.y = y;
      const auto own = family(row);
      return Wide::by_rules(
          own.value(), [&](int a) { return a == 1 ? 0 : own(a / 2); },
          [&](int a, int b) { return a == 1 || b == 1 ? 0 : own(a / 2, b / 2); },
          [&](int a, int b, int c) {
            return a == 1 || b == 1 || c == 1 ? 0 : own(a / 2, b / 2, c / 2);
          });
    };
    const Wide odds = Wide::variable(batch.eta[batch.rows + i], 1);
    const Wide passed = log_logistic(-odds);
    const Wide prior = -response_.prior * (2 * passed + odds);
    if (row.y == 0 && hurdle_) return repeats * (prior - 2 * (passed + odds));
    const bool zero = row.y == 0;
    Wide loss = loss_at(row.y);
    if (zero) loss = loss + 2 * log_logistic(-odds - 0.5 * loss);
    if (hurdle_ && density_.has_zeros) loss = loss + 2 * jet::log1mexp(0.5 * loss_at(0));
    return repeats * (loss - 2 * passed + prior);
  }

  // Fisher's information is that of whether the response is 0, plus that of one that is not.
  void expect(const Batch& batch, Size i, const Mean<Jet<1, 2>>& mean, double* weights) const {
    double repeats = 0;
    Observation row = one_case(batch.row[i], repeats);
    const InverseLink& at = mean.at();
    const InverseLink extra = invert_link(Link::kLogit, batch.eta[batch.rows + i]);
    double information = density_.information(row, at, batch.shapes) * at.mean[1] * at.mean[1];
    double log_own = -HUGE_VAL;  // The log of the family's own chance of a zero,
    double rate = 0;             // and its slope.
    if (density_.has_zeros) {
      row.y = 0;
      const Jet<1, 2> loss = density_.deviance(row, mean, batch.shapes);
      log_own = -loss.value() / 2;
      rate = -loss(0) / 2;
    }
    const double own = std::exp(log_own);
    const double others = -std::expm1(log_own);
    information = std::max(information - own * rate * rate / others, 0.0) / others;
    const double passed = extra.complement * (hurdle_ ? 1 : others);
    const double zero = extra.mean[0] + (hurdle_ ? 0 : extra.complement * own);
    const std::array<double, 2> slopes{hurdle_ ? 0 : extra.complement * own * rate,
                                       extra.mean[0] * passed};
    for (int m = 0; m < 4; ++m) {
      const double found =
          slopes[m % 2] * slopes[m / 2] / (zero * passed) + (m == 0 ? passed * information : 0);
      weights[batch.rows * m] = std::isfinite(found) ? repeats * found : 0;
    }
    weights[batch.rows * 3] += repeats * response_.prior * extra.mean[1];
  }

  Response response_;
  Density density_;
  bool hurdle_;
};

}  // namespace

bool add_zero_families(const std::string& name, const Density& density) {
  for (const bool hurdle : {false, true}) {
    family_maker(name + (hurdle ? " hurdle" : " mixture")) = [=](const Response& response) {
      return std::make_unique<ZeroLikelihood>(response, density, hurdle);
    };
  }
  return true;
}

}  // namespace basisreg
