#include "linalg/band.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "linalg/runtime.h"

namespace basisreg {
namespace {

constexpr Index kWidth = 2 * kBand + 1;
using Row = std::array<double, kWidth>;

// A value is good to rounding, so each solve gains about as many digits as its neighbours leave.
constexpr int kSolves = 2;

// Vectors whose values differ by less than the first share of their own, or the second of the
// largest, would not come out orthogonal by themselves.
constexpr double kNear = 1e-4;
constexpr double kNearOverall = 1e-9;

// The rows of a banded matrix, each from kBand before its diagonal.
std::vector<Row> band_rows(const MatrixIn& a) {
  std::vector<Row> rows(a.rows(), Row{});
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = std::max<Index>(i - kBand, 0); j <= std::min(i + kBand, a.rows() - 1); ++j) {
      rows[i][j - i + kBand] = a(j, i);
    }
  }
  return rows;
}

// Gaussian elimination with row exchanges of a - value * b. Vectors have kWidth zeros at their end.
class ShiftedBand {
 public:
  ShiftedBand(const std::vector<Row>& a, const std::vector<Row>& b, double value, double tiny)
      : size_(static_cast<Index>(a.size())), upper_(size_), steps_(size_) {
    // The rows that can still be chosen, each from the column to be eliminated.
    std::array<Row, kBand + 1> open{};
    const auto fetch = [&](Index i, Index skipped, Row& row) {
      row.fill(0);
      for (Index k = skipped; i < size_ && k < kWidth; ++k) {
        row[k - skipped] = a[i][k] - value * b[i][k];
      }
    };
    for (Index i = 0; i < kBand; ++i) fetch(i, kBand - i, open[i]);
    for (Index j = 0; j < size_; ++j) {
      fetch(j + kBand, 0, open[kBand]);
      Step& step = steps_[j];
      for (Index i = 1; i <= kBand; ++i) {
        if (std::abs(open[i][0]) > std::abs(open[step.chosen][0])) step.chosen = i;
      }
      Row& pivot = upper_[j] = std::exchange(open[step.chosen], open[0]);
      pivot[0] = 1 / (std::abs(pivot[0]) < tiny ? tiny : pivot[0]);
#pragma GCC unroll 8
      for (Index i = 0; i < kBand; ++i) {
        step.multiples[i] = open[i + 1][0] * pivot[0];
#pragma GCC unroll 8
        for (Index k = 1; k < kWidth; ++k) {
          open[i][k - 1] = open[i + 1][k] - step.multiples[i] * pivot[k];
        }
        open[i][kWidth - 1] = 0;
      }
    }
  }

  void solve(Vector& x) const {
    for (Index j = 0; j < size_; ++j) {
      std::swap(x[j], x[j + steps_[j].chosen]);
      const double value = x[j];
#pragma GCC unroll 8
      for (Index i = 0; i < kBand; ++i) x[j + 1 + i] -= steps_[j].multiples[i] * value;
    }
    for (Index j = size_ - 1; j >= 0; --j) {
      double sum = x[j];
#pragma GCC unroll 8
      for (Index k = kWidth - 1; k > 0; --k) sum -= upper_[j][k] * x[j + k];
      x[j] = sum * upper_[j][0];
    }
  }

 private:
  struct Step {
    Index chosen = 0;
    std::array<double, kBand> multiples{};
  };

  Index size_;
  std::vector<Row> upper_;  // With the inverse of each pivot.
  std::vector<Step> steps_;
};

Vector band_times(const std::vector<Row>& rows, const Vector& x) {
  Vector out = Vector::Zero(x.size());
  for (Index i = 0; i < static_cast<Index>(rows.size()); ++i) {
    double sum = 0;
#pragma GCC unroll 8
    for (Index k = 0; k < kWidth; ++k) sum += rows[i][k] * x[std::max<Index>(i + k - kBand, 0)];
    out[i] = sum;
  }
  return out;
}

}  // namespace

Matrix band_vectors(const MatrixIn& a, const MatrixIn& b, const VectorIn& values) {
  const Index n = a.rows();
  const std::vector<Row> left = band_rows(a);
  const std::vector<Row> right = band_rows(b);
  const double tiny = std::numeric_limits<double>::epsilon() * a.diagonal().maxCoeff();
  const auto near = [&](Index j, Index k) {
    return values[j] - values[k] < kNear * values[j] + kNearOverall * values[values.size() - 1];
  };
  Indices starts;
  for (Index j = 0; j < values.size(); ++j) {
    if (j == 0 || !near(j, j - 1)) starts.push_back(j);
  }
  starts.push_back(values.size());
  Matrix out(n, values.size());
  parallel_for(static_cast<Index>(starts.size()) - 1, 200.0 * static_cast<double>(n), [&](Index s) {
    for (Index j = starts[s]; j < starts[s + 1]; ++j) {
      const ShiftedBand shifted(left, right, values[j], tiny);
      // Multiples of an irrational number follow no mode.
      Vector image = Vector::Zero(n + kWidth);
      for (Index i = 0; i < n; ++i) {
        const double turns = static_cast<double>((i + j + 1) * (i + 1)) * std::sqrt(2.0);
        image[i] = turns - static_cast<double>(static_cast<Index>(turns)) - 0.5;
      }
      for (int round = 0; round < kSolves; ++round) {
        Vector x = image;
        shifted.solve(x);
        image = band_times(right, x);
        for (Index k = starts[s]; k < j; ++k)
          x.head(n) -= out.col(k).dot(image.head(n)) * out.col(k);
        if (j > starts[s]) image = band_times(right, x);
        const double length = std::sqrt(x.dot(image));
        image /= length;
        out.col(j) = x.head(n) / length;
      }
    }
  });
  return out;
}

}  // namespace basisreg
