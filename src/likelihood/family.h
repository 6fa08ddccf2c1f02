// The likelihood of a family with a link, from its loss alone. A family is a struct, derived from
// Family, whose functions are templates on the kinds of number in jet.h:
//   deviance(row, mean, shapes)     the part of the loss that depends on the mean
//   constant(row, shapes)           the rest, as far as it depends on the shapes
//   information(row, at, shapes)    Fisher's, in the mean
// The first shape is the log of the spread.
#ifndef BASISREG_LIKELIHOOD_FAMILY_H
#define BASISREG_LIKELIHOOD_FAMILY_H

#include <array>
#include <memory>

#include "likelihood/likelihood.h"
#include "likelihood/link.h"

namespace basisreg {

struct Observation {
  double y;
  double weight;
  double unit;
  double trials;
};

inline Observation observe(const Response& response, Size row) {
  return {response.y[row], response.weights == nullptr ? 1 : response.weights[row], response.unit,
          response.trials == nullptr ? 1 : response.trials[row]};
}

struct Family {
  static constexpr int kShapes = 0;
  static bool allows(const InverseLink& at) { return at.mean[0] >= 0; }
  template <typename S>
  static S constant(Observation /*row*/, const S* /*shapes*/) {
    return S{};
  }
  template <typename S>
  static S log_dispersion(double /*unit*/, const S* /*shapes*/) {
    return S{};
  }
};

// One whose variance is in proportion to the square of its spread.
struct DispersedFamily : Family {
  static constexpr int kShapes = 1;
  template <typename S>
  static S log_dispersion(double /*unit*/, const S* shapes) {
    return 2 * shapes[0];
  }
  template <typename S>
  static S precision(Observation row, const S* shapes) {
    return row.weight * jet::exp(-2 * shapes[0]);
  }
};

template <typename F>
class FamilyLikelihood final : public Likelihood {
 public:
  explicit FamilyLikelihood(const Response& response)
      : response_(response), predictors_(response.spread ? 2 : 1) {}

  Size predictors() const override { return predictors_; }
  Size shapes() const override { return F::kShapes; }

  double expand(const Batch& batch, bool expected, double* score, double* weights) const override {
    if constexpr (F::kShapes > 0) {
      if (response_.spread) return expand_both(batch, expected, score, weights);
    }
    double loss = 0;
    for (Size i = 0; i < batch.rows; ++i) {
      const Mean<Jet<1, 2>> mean(response_.link, Jet<1, 2>::variable(batch.eta[i], 0));
      if (!F::allows(mean.at())) return std::nan("");
      const Jet<1, 2> own = F::deviance(observe(batch, i), mean, batch.shapes);
      loss += own.value();
      if (batch.losses != nullptr) batch.losses[i] = own.value();
      score[i] = -own(0) / 2;
      weights[i] =
          expected ? information(observe(batch, i), mean.at(), batch.shapes) : own(0, 0) / 2;
    }
    return std::isfinite(loss) ? loss : HUGE_VAL;
  }

  double constant(const Batch& batch) const override {
    double sum = 0;
    for (Size i = 0; F::kShapes > 0 && !response_.spread && i < batch.rows; ++i) {
      sum += F::constant(observe(batch, i), batch.shapes);
    }
    return sum;
  }

  void differentiate(const Batch& batch, const double* variance,
                     const RowSlopes& out) const override {
    const Size n = batch.rows;
    const auto count = static_cast<int>(predictors_);
    for (Size i = 0; i < n; ++i) {
      const Full loss = row_loss<Full>(batch, i);
      const auto contracted = [&](int along) {
        double sum = 0;
        for (int m = 0; m < count * count; ++m) {
          sum += variance[i + n * m] * loss(m % count, m / count, along);
        }
        return sum / 2;
      };
      for (int a = 0; a < count; ++a) out.tilt[i + n * a] = contracted(a);
      for (int s = 0; s < F::kShapes; ++s) {
        for (int a = 0; a < count; ++a) out.mixed[i + n * (a + count * s)] = loss(a, 1 + s) / 2;
        for (int t = 0; t < F::kShapes; ++t)
          out.curvature[s + F::kShapes * t] += loss(1 + s, 1 + t);
        out.gains[s] -= loss(1 + s);
        out.traces[s] += contracted(1 + s);
      }
    }
  }

  double log_dispersion(const double* shapes, double* slopes) const override {
    const Full found = F::log_dispersion(response_.unit, variables<Full>(shapes, 0).data());
    for (int s = 0; s < F::kShapes; ++s) slopes[s] = found(1 + s);
    return found.value();
  }

 private:
  // Its variables are the first predictor, and then the shapes.
  using Full = Jet<1 + F::kShapes, 3>;

  Observation observe(const Batch& batch, Size i) const {
    return basisreg::observe(response_, batch.row[i]);
  }

  static double information(Observation row, const InverseLink& at, const double* shapes) {
    const double found = F::information(row, at, shapes) * at.mean[1] * at.mean[1];
    return std::isfinite(found) ? found : 0;
  }

  template <typename T>
  static std::array<T, F::kShapes> variables(const double* shapes, double spread) {
    std::array<T, F::kShapes> out;
    for (int s = 0; s < F::kShapes; ++s)
      out[s] = T::variable(shapes[s] + (s == 0 ? spread : 0), 1 + s);
    return out;
  }

  template <typename T>
  T row_loss(const Batch& batch, Size i) const {
    const auto shapes =
        variables<T>(batch.shapes, response_.spread ? batch.eta[batch.rows + i] : 0);
    const Mean<T> mean(response_.link, T::variable(batch.eta[i], 0));
    return F::deviance(observe(batch, i), mean, shapes.data()) +
           F::constant(observe(batch, i), shapes.data());
  }

  // The mean and the spread are about orthogonal, and the square of a score estimates its variance.
  double expand_both(const Batch& batch, bool expected, double* score, double* weights) const {
    const Size n = batch.rows;
    double sum = 0;
    for (Size i = 0; i < n; ++i) {
      const InverseLink at = invert_link(response_.link, batch.eta[i]);
      if (!F::allows(at)) return std::nan("");
      const auto loss = row_loss<Jet<1 + F::kShapes, 2>>(batch, i);
      sum += loss.value();
      if (batch.losses != nullptr) batch.losses[i] = loss.value();
      for (int a = 0; a < 2; ++a) score[i + n * a] = -loss(a) / 2;
      for (int m = 0; m < 4; ++m) weights[i + n * m] = expected ? 0 : loss(m % 2, m / 2) / 2;
      if (!expected) continue;
      std::array<double, F::kShapes> shapes{};
      std::copy_n(batch.shapes, F::kShapes, shapes.begin());
      shapes[0] += batch.eta[n + i];
      weights[i] = information(observe(batch, i), at, shapes.data());
      weights[i + 3 * n] = score[i + n] * score[i + n];
    }
    return std::isfinite(sum) ? sum : HUGE_VAL;
  }

  Response response_;
  Size predictors_;
};

template <typename L>
bool add_likelihood(const char* name) {
  family_maker(name) = [](const Response& response) { return std::make_unique<L>(response); };
  return true;
}

template <typename F>
bool add_family(const char* name) {
  return add_likelihood<FamilyLikelihood<F>>(name);
}

}  // namespace basisreg

#endif
