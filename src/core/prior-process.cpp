// A Gaussian process: by pivoted Cholesky while its rank is low, else by its covariance matrix.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cholesky.h"
#include "prior.h"
#include "product.h"
#include "runtime.h"
#include "simd.h"

namespace basisreg {
namespace {

// The prior variance that a factor may drop, as a multiple of the resolution. It moves the score by
// about half as much. Below the floor, a pivot is rounding error.
constexpr double kDroppedVariance = 1e-3;
constexpr double kLeastPivot = 1e-13;
constexpr double kGreatestPivot = 1e-7;

class Process final : public Prior {
 public:
  Process(const Runs& runs, const MatrixIn& x, Shape shape, bool may_truncate)
      : runs_(runs), x_(runs.sorted(x)), shape_(shape), may_truncate_(may_truncate) {}

  Built build(const Request& request, Basis& out) override {
    if (!may_truncate_) return Built::kNotLowRank;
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
    low_ = pivoted_cholesky(Vector::Ones(n), column, tolerance, most);
    if (low_.factor.cols() >= most) return Built::kNotLowRank;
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

  Matrix covariance(const Request& request) override {
    place(request);
    Matrix out(x_.rows(), x_.rows());
    evaluate_basis(points_, points_, shape_, out);
    return out;
  }

  CovarianceSlopes covariance_slopes(const Matrix& p, const Vector& a,
                                     const Indices& copy) override {
    constexpr Index kColumns = 16;
    const Index n = x_.rows();
    Matrix traces(n, x_.cols());
    CovarianceSlopes out{{}, Matrix(n, x_.cols())};
    parallel_for(
        count_blocks(n, kColumns), 100.0 * static_cast<double>(kColumns * n), [&](Index b) {
          const Index first = b * kColumns;
          Matrix slopes(n, std::min(kColumns, n - first));
          evaluate_slope(points_, points_.middleRows(first, slopes.cols()), shape_, slopes);
          for (Index j = first; j < first + slopes.cols(); ++j) {
            auto slope = slopes.col(j - first);
            for (std::size_t i = 0; i < copy.size(); ++i) {
              if (copy[i] != copy[j]) slope[static_cast<Index>(i)] = 0;
            }
            const Vector by_p = slope.cwiseProduct(p.col(j));
            const Vector by_a = slope.cwiseProduct(a);
            for (Index k = 0; k < x_.cols(); ++k) {
              const double* along = points_.col(k).data();
              traces(j, k) = kernels().weighted_squares(n, along[j], along, by_p.data());
              out.directions(j, k) = kernels().weighted_squares(n, along[j], along, by_a.data());
            }
          }
        });
    out.traces = traces.colwise().sum();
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
  bool may_truncate_;
  Matrix points_;  // x in widths.
  LowRank low_;
};

}  // namespace

std::unique_ptr<Prior> process_prior(const Runs& runs, const MatrixIn& x, Shape shape,
                                     bool may_truncate) {
  return std::make_unique<Process>(runs, x, shape, may_truncate);
}

}  // namespace basisreg
