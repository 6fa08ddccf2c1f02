// A Gaussian process: by pivoted Cholesky while its rank is low, else by its covariance matrix.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"
#include "prior/prior.h"

namespace basisreg {
namespace {

// The prior variance that a factor may drop, as a multiple of the resolution. It moves the score by
// about half as much. Below the floor, a pivot is rounding error.
constexpr double kDroppedVariance = 1e-3;
constexpr double kLeastPivot = 1e-13;
constexpr double kGreatestPivot = 1e-7;

class Process final : public Prior {
 public:
  Process(const Runs& runs, const MatrixIn& x, Shape shape, Form form)
      : runs_(runs), x_(runs.sorted(x)), shape_(shape), form_(form) {}

  Built build(const Request& request, Basis& out) override {
    if (form_ == Form::kCovariance) return Built::kNotLowRank;
    place(request);
    const Index n = x_.rows();
    // A factor of rank r costs about 5 (1 + settings) n r^2 with its derivatives, against n^3.
    const auto most = static_cast<Index>(
        static_cast<double>(n) / std::sqrt(5.0 + 5 * static_cast<double>(request.settings.size())));
    const auto column = [&](Index j, double* values) {
      Eigen::Map<Matrix> to(values, n, 1);
      evaluate_basis(points_, points_.middleRows(j, 1), shape_, to);
    };
    const double tolerance =
        std::clamp(kDroppedVariance * request.resolution, kLeastPivot, kGreatestPivot);
    low_ = pivoted_cholesky(Vector::Ones(n), column, tolerance, form_ == Form::kColumns ? n : most);
    if (form_ == Form::kEither && low_.factor.cols() >= most) return Built::kNotLowRank;
    out.size = low_.factor.cols();
    Indices columns(out.size);
    std::iota(columns.begin(), columns.end(), 0);
    out.pieces.resize(runs_.count());
    for (Index run = 0; run < runs_.count(); ++run) {
      out.pieces[run] = {columns, low_.factor.middleRows(runs_.starts[run], runs_.size(run))};
    }
    return Built::kDone;
  }

  // The factor is K[, p] L'^-1 for pivots p. Up to a rotation, its derivative is
  // dK[, p] L'^-1 - factor L^-1 dK[p, p] L'^-1 / 2.
  std::vector<Matrix> differentiate(Index j, const Basis& /*basis*/) override {
    const Index rank = low_.factor.cols();
    Matrix pivots(rank, x_.cols());
    Matrix lower(rank, rank);
    for (Index k = 0; k < rank; ++k) {
      pivots.row(k) = points_.row(low_.pivots[k]);
      lower.row(k) = low_.factor.row(low_.pivots[k]);
    }
    Matrix slopes(x_.rows(), rank);
    evaluate_slope(points_, pivots, shape_, slopes);
    for (Index k = 0; k < rank; ++k) {
      slopes.col(k).array() *= (points_.col(j).array() - pivots(k, j)).square();
    }
    solve_right(view(lower).t(), slopes);
    Matrix inner(rank, rank);
    for (Index k = 0; k < rank; ++k) inner.col(k) = slopes.row(low_.pivots[k]);
    solve_right(view(lower).t(), inner);
    add_product(-0.5, view(low_.factor), view(inner), slopes);
    std::vector<Matrix> out(runs_.count());
    for (Index run = 0; run < runs_.count(); ++run) {
      out[run] = slopes.middleRows(runs_.starts[run], runs_.size(run));
    }
    return out;
  }

  bool has_covariance() const override { return true; }

  void covariance(const Request& request, Matrix& out) override {
    place(request);
    out.resize(x_.rows(), x_.rows());
    evaluate_basis(points_, points_, shape_, out);
  }

  // Each pair of rows is met once. The tasks take the columns in turn, so that they are as long.
  CovarianceSlopes covariance_slopes(const Matrix& p, const Vector& a,
                                     const Indices& copy) override {
    constexpr Index kTasks = 8;
    const Index n = x_.rows();
    const Index inputs = x_.cols();
    CovarianceSlopes out{Vector::Zero(inputs), Matrix::Zero(n, inputs)};
    std::vector<CovarianceSlopes> parts(kTasks, out);
    parallel_for(kTasks, 50.0 * static_cast<double>(n * n) / kTasks, [&](Index task) {
      CovarianceSlopes& part = parts[task];
      Vector values(n);
      Vector slopes(n);
      for (Index j = task; j < n; j += kTasks) {
        kernels().distances(n - j, inputs, {&points_(j, 0), 1, n}, &points_(j, 0), n,
                            values.data());
        kernels().radial(n - j, shape_, values.data(), slopes.data());
        for (Index i = j; i < static_cast<Index>(copy.size()); ++i) {
          if (copy[i] != copy[j]) slopes[i - j] = 0;
        }
        for (Index k = 0; k < inputs; ++k) {
          part.traces[k] += kernels().spread_slopes(n - j, &points_(j, k), slopes.data(), &p(j, j),
                                                    &a[j], &part.directions(j, k));
        }
      }
    });
    for (const CovarianceSlopes& part : parts) {
      out.traces += 2 * part.traces;
      out.directions += part.directions;
    }
    return out;
  }

 private:
  void place(const Request& request) {
    points_ = x_;
    for (Index j = 0; j < request.settings.size(); ++j) {
      points_.col(j) *= std::exp(-request.settings[j]);
    }
  }

  Runs runs_;
  Matrix x_;
  Shape shape_;
  Form form_;
  Matrix points_;  // x in widths.
  LowRank low_;
};

}  // namespace

std::unique_ptr<Prior> process_prior(const Runs& runs, const MatrixIn& x, Shape shape, Form form) {
  return std::make_unique<Process>(runs, x, shape, form);
}

}  // namespace basisreg
