// At a time with d events, the lth of them has the risk set less the share f = l / d of those rows.
// So all that is needed of a time is a sum over its risk set, and one over its events.
#include "likelihood/cox.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "likelihood/coupling.h"
#include "likelihood/family.h"
#include "linalg/product.h"
#include "linalg/runtime.h"

namespace basisreg {
namespace {

// The sums of functions at so many times are multiplied together.
constexpr Index kTimesAtOnce = 256;

// Rows in the order of a time that each has.
class RowsByTime {
 public:
  RowsByTime(const Indices& rows, const int* time, Index times)
      : starts_(times + 2, 0), rows_(rows) {
    for (const Index i : rows) ++starts_[time[i] + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (const Index i : rows) rows_[starts_[time[i]]++] = i;
  }
  Span<Index> at(Index k) const {
    return {rows_.data() + starts_[k], rows_.data() + starts_[k + 1]};
  }

 private:
  Indices starts_;
  Indices rows_;
};

class Cox final : public Likelihood, public Coupling {
 public:
  Cox(const Response& response, Index rows, const int* first, const int* last, const double* about)
      : response_(response),
        n_(rows),
        times_(*std::max_element(last, last + rows)),
        first_(first),
        last_(last),
        about_(about),
        ending_(exposed(), last, times_),
        starting_(exposed(), first, times_),
        opens_(times_),
        deaths_(Vector::Zero(times_)),
        mean_weight_(deaths_) {
    for (Index k = 0, carried = 0; k < times_; ++k) {
      opens_[k] = carried == 0;
      carried += starting_.at(k).size() - ending_.at(k).size();
      for (const Index i : ending_.at(k)) {
        deaths_[k] += response_.y[i];
        mean_weight_[k] += response_.y[i] * observe(response_, i).weight;
      }
      mean_weight_[k] /= std::max(deaths_[k], 1.0);
    }
    if (about != nullptr) find_rows(Eigen::Map<const Vector>(about, n_));
  }

  bool is_quadratic() const override { return about_ != nullptr; }
  Coupling* coupling() override { return this; }

  void place(const Vector& eta) override {
    if (about_ == nullptr) return find_rows(eta);
    step_ = eta - Eigen::Map<const Vector>(about_, n_);
    const Matrix sums = gather(step_);
    Matrix parts = Matrix::Zero(times_, 2);
    for_events([&](Index k, double f, double size) {
      add_part(parts, k, f, (sums(k, 0) - f * sums(k, 1)) / size / size);
    });
    image_ = weight_.cwiseProduct(step_) - scatter(parts);
  }

  double expand(const Batch& batch, bool /*expected*/, double* score,
                double* weights) const override {
    double sum = 0;
    for (Index j = 0; j < batch.rows; ++j) {
      const Index i = batch.row[j];
      const bool whole = about_ == nullptr;
      sum += whole ? loss_[i] : raised_loss(loss_[i]) + step_[i] * (image_[i] - 2 * score_[i]);
      score[j] = whole ? score_[i] : score_[i] - image_[i];
      weights[j] = std::max(weight_[i], std::numeric_limits<double>::min());
      if (batch.losses != nullptr) batch.losses[j] = loss_[i];
    }
    return std::isfinite(sum) ? sum : HUGE_VAL;
  }

  void differentiate(const Batch& batch, const double* /*variance*/,
                     const RowSlopes& out) const override {
    for (Index j = 0; j < batch.rows; ++j) out.tilt[j] = tilt_[batch.row[j]];
  }

  Matrix shared(const SparseRows& x) const override {
    Matrix out = Matrix::Zero(x.size, x.size);
    for_blocks(x, [&](Index /*top*/, Index /*bottom*/, const MatrixIn& roots) {
      add_product(1, view(roots), view(roots).t(), out, kLowerResult);
    });
    mirror_lower(out);
    return out;
  }

  // The trace of the covariance times the information is a sum over the events: of the mean of the
  // rows' own variances, less the variance of their mean. The tilt is its derivative.
  void vary(const SparseRows& x, const Matrix& covariance) override {
    Vector own = Vector::Zero(n_);
    for (Index i = 0; i < n_; ++i) {
      for (const auto& a : x[i]) {
        double image = 0;
        for (const auto& b : x[i]) image += covariance(b.place, a.place) * b.value;
        own[i] += a.value * image;
      }
    }
    const Matrix sums = gather(own);
    Matrix parts = Matrix::Zero(times_, 2);
    Vector crossed = Vector::Zero(n_);
    Vector running = Vector::Zero(x.size);
    const auto dot = [&](Index i, const VectorIn& with) {
      double sum = 0;
      for (const auto& entry : x[i]) sum += entry.value * with[entry.place];
      return sum;
    };
    for_blocks(x, [&](Index top, Index bottom, const MatrixIn& roots) {
      const Matrix images = product(view(covariance), view(roots));
      for (Index k = top, j = 0; k >= bottom; j += count_roots(k--)) {
        const Index count = count_roots(k);
        for (const Index i : ending_.at(k)) {
          crossed[i] -= dot(i, running);
          for (Index m = 0; response_.y[i] > 0 && m < count; ++m)
            crossed[i] -= factor_(k, 1 + m) * dot(i, images.col(j + m));
        }
        if (count > 0) running += factor_(k, 0) * images.col(j);
        add_variances(k, roots.middleCols(j, count), images.middleCols(j, count), sums, parts);
        for (const Index i : starting_.at(k)) crossed[i] += dot(i, running);
        if (opens_[k]) running.setZero();
      }
    });
    tilt_ = weight_.cwiseProduct(own) + scatter(parts) - 2 * risk_.cwiseProduct(crossed);
  }

 private:
  // The rows that are at risk at some time.
  Indices exposed() const {
    Indices rows;
    for (Index i = 0; i < n_; ++i) {
      if (first_[i] <= last_[i]) rows.push_back(i);
    }
    return rows;
  }

  // The rows to take from a sum that runs down past a time. Where all would go, it starts afresh.
  Span<Index> leaving(Index k) const { return opens_[k] ? Span<Index>{} : starting_.at(k); }

  // Calls add(f, size) for each event of a time, with the total risk of its set.
  template <typename Add>
  void for_events(Index k, const Add& add) const {
    for (Index l = 0; l < static_cast<Index>(deaths_[k]); ++l) {
      const double f = static_cast<double>(l) / deaths_[k];
      add(f, totals_(k, 0) - f * totals_(k, 1));
    }
  }

  template <typename Add>
  void for_events(const Add& add) const {
    for (Index k = 0; k < times_; ++k)
      for_events(k, [&](double f, double size) { add(k, f, size); });
  }

  void add_part(Matrix& parts, Index k, double f, double value) const {
    parts(k, 0) += mean_weight_[k] * value;
    parts(k, 1) += mean_weight_[k] * value * f;
  }

  // For each time, the sums of the risks times some values: over its set, and over its events.
  Matrix gather(const Vector& values) const {
    Matrix sums = Matrix::Zero(times_, 2);
    long double running = 0;
    for (Index k = times_ - 1; k >= 0; --k) {
      for (const Index i : ending_.at(k)) {
        running += risk_[i] * values[i];
        sums(k, 1) += response_.y[i] * risk_[i] * values[i];
      }
      sums(k, 0) = static_cast<double>(running);
      if (opens_[k]) running = 0;
      for (const Index i : leaving(k)) running -= risk_[i] * values[i];
    }
    return sums;
  }

  // For each row, its risk times the first `parts` of all its times, less the second of its event.
  Vector scatter(const Matrix& parts) const {
    Vector before(times_);
    for (Index k = 0; k < times_; ++k) before[k] = opens_[k] ? 0 : before[k - 1] + parts(k - 1, 0);
    Vector out = Vector::Zero(n_);
    for (Index i = 0; i < n_; ++i) {
      if (first_[i] > last_[i]) continue;
      const Index k = last_[i] - 1;
      out[i] = risk_[i] *
               (before[k] - before[first_[i] - 1] + parts(k, 0) - response_.y[i] * parts(k, 1));
    }
    return out;
  }

  void find_rows(const VectorIn& eta) {
    const double top = eta.maxCoeff();
    risk_ = (eta.array() - top).exp();
    if (response_.weights != nullptr)
      risk_.array() *= Eigen::Map<const Vector>(response_.weights, n_).array();
    totals_ = gather(Vector::Ones(n_));
    Matrix hazards = Matrix::Zero(times_, 2);
    Vector logs = Vector::Zero(times_);
    factor_.setZero(times_, 3);
    for_events([&](Index k, double f, double size) {
      add_part(hazards, k, f, 1 / size);
      add_part(factor_, k, f, 1 / size / size);
      factor_(k, 2) += mean_weight_[k] * f * f / size / size;
      logs[k] += std::log(size) / deaths_[k];
    });
    for (Index k = 0; k < times_; ++k) {
      if (deaths_[k] == 0) continue;
      factor_(k, 0) = std::sqrt(factor_(k, 0));
      factor_(k, 1) /= factor_(k, 0);
      factor_(k, 2) = std::sqrt(factor_(k, 2) - factor_(k, 1) * factor_(k, 1));
    }
    weight_ = scatter(hazards);
    score_ = -weight_;
    loss_.setZero(n_);
    for (Index i = 0; i < n_; ++i) {
      if (response_.y[i] == 0) continue;
      const double weight = observe(response_, i).weight;
      score_[i] += weight;
      loss_[i] = 2 * weight * (logs[last_[i] - 1] + top - eta[i]);
    }
  }

  // With S and E a time's sums of the functions, its shared information is the outer square of
  // factor[0] S - factor[1] E, and with ties that of -factor[2] E too. Those are its roots.
  Index count_roots(Index k) const { return std::min<Index>(static_cast<Index>(deaths_[k]), 2); }

  // Calls use(top, bottom, roots) with those of blocks of times, from the latest down.
  template <typename Use>
  void for_blocks(const SparseRows& x, const Use& use) const {
    Matrix roots(x.size, 2 * kTimesAtOnce);
    Vector set = Vector::Zero(x.size);
    Vector events(x.size);
    const auto add = [&](Index i, double multiple, Vector& to) {
      for (const auto& entry : x[i]) to[entry.place] += multiple * entry.value;
    };
    for (Index top = times_ - 1; top >= 0; top -= kTimesAtOnce) {
      const Index bottom = std::max<Index>(top - kTimesAtOnce + 1, 0);
      Index j = 0;
      for (Index k = top; k >= bottom; --k) {
        events.setZero();
        for (const Index i : ending_.at(k)) add(i, risk_[i], response_.y[i] > 0 ? events : set);
        set += events;
        if (deaths_[k] > 0) roots.col(j++) = factor_(k, 0) * set - factor_(k, 1) * events;
        if (deaths_[k] > 1) roots.col(j++) = -factor_(k, 2) * events;
        if (opens_[k]) set.setZero();
        for (const Index i : leaving(k)) add(i, -risk_[i], set);
      }
      use(top, bottom, roots.leftCols(j));
      poll();
    }
  }

  // A time's parts in the tilt that are the same for all rows, from its roots and their images.
  void add_variances(Index k, const MatrixIn& roots, const MatrixIn& images, const Matrix& sums,
                     Matrix& parts) const {
    if (roots.cols() == 0) return;
    const bool tied = roots.cols() > 1;
    const double first = roots.col(0).dot(images.col(0));
    const double both = tied ? roots.col(0).dot(images.col(1)) : 0;
    const double second = tied ? roots.col(1).dot(images.col(1)) : 0;
    for_events(k, [&](double f, double size) {
      const double a = 1 / (factor_(k, 0) * size);
      const double b = tied ? (f - factor_(k, 1) / factor_(k, 0)) / (factor_(k, 2) * size) : 0;
      const double of_mean = a * a * first + 2 * a * b * both + b * b * second;
      add_part(parts, k, f, (2 * of_mean - (sums(k, 0) - f * sums(k, 1)) / size) / size);
    });
  }

  Response response_;
  Index n_;
  Index times_;
  const int* first_;
  const int* last_;
  const double* about_;
  RowsByTime ending_;
  RowsByTime starting_;
  std::vector<bool> opens_;  // Is no row at risk both at a time and before it?
  Vector deaths_;
  Vector mean_weight_;

  Matrix totals_;
  Matrix factor_;
  Vector risk_;
  Vector loss_;
  Vector score_;
  Vector weight_;
  Vector tilt_;
  Vector step_;   // From the predictors that an expansion is about,
  Vector image_;  // and the information times that.
};

}  // namespace

std::unique_ptr<Likelihood> cox_likelihood(const Response& response, Size rows, const int* first,
                                           const int* last, const double* about) {
  return std::make_unique<Cox>(response, rows, first, last, about);
}

}  // namespace basisreg
