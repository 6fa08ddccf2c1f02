#include "engine/bends.h"

#include "design/columns.h"

namespace basisreg {
namespace {

constexpr Index kReach = 3;  // A cubic B-spline meets this many on each side.

// A pivot below this share of its diagonal entry is rounding error.
constexpr double kLeastBandPivot = 1e-15;

using Bands = Eigen::Matrix<double, kReach + 1, Eigen::Dynamic>;

// Overwrites a with l and the reciprocals of d, in a = l d l'. The last columns are padding.
void factor_bands(Bands& a, Index size) {
  const Vector least = kLeastBandPivot * a.row(0);
  for (Index j = 0; j < size; ++j) {
    const Four column = a.col(j);
    const double inverse = 1 / std::max(column[0], least[j]);
    for (Index k = 1; k <= kReach; ++k) {
      a(k, j) = column[k] * inverse;
      for (Index i = k; i <= kReach; ++i) a(i - k, j + k) -= column[i] * a(k, j);
    }
    a(0, j) = inverse;
  }
}

// The bands of the inverse, by Takahashi's recurrence.
Bands invert_bands(const Bands& l, Index size) {
  Bands out = Bands::Zero(kReach + 1, l.cols());
  for (Index j = size - 1; j >= 0; --j) {
    double own = l(0, j);
    for (Index k = 1; k <= kReach; ++k) {
      double sum = 0;
      for (Index i = 1; i <= kReach; ++i) sum -= l(i, j) * out(std::abs(i - k), j + std::min(i, k));
      out(k, j) = sum;
      own -= l(k, j) * sum;
    }
    out(0, j) = own;
  }
  return out;
}

}  // namespace

BandSums band_sums(const Spline& spline, double span, const VectorIn& x, const VectorIn& y,
                   const VectorIn& weights) {
  const Index knots = spline.intervals() + 1;
  BandSums out{Matrix::Zero(kReach + 1, spline.size()), Vector::Zero(spline.size()),
               Matrix(kReach, knots)};
  for (Index i = 0; i < x.size(); ++i) {
    double position = 0;
    const Index k = spline.locate(x[i], position);
    const Four values = spline.values(k, position);
    const Four weighted = values * (weights.size() > 0 ? weights[i] : 1);
    out.cross.segment<kReach + 1>(k) += weighted * y[i];
    for (Index j = 0; j <= kReach; ++j) {
      for (Index l = j; l <= kReach; ++l) out.gram(l - j, k + j) += weighted[j] * values[l];
    }
  }
  for (Index j = 0; j + 1 < knots; ++j) out.bends.col(j) = spline.derivatives(j, 0, 2).head(kReach);
  out.bends.col(knots - 1) = spline.derivatives(knots - 2, 1, 2).tail(kReach);
  out.bends *= span * span;
  return out;
}

Matrix bend_products(const Spline& spline, const VectorIn& x, const VectorIn& weights) {
  Matrix out = Matrix::Zero(spline.size(), spline.size());
  for (Index i = 0; i < x.size(); ++i) {
    double position = 0;
    const Index k = spline.locate(x[i], position);
    const Four bends = spline.derivatives(k, position, 2);
    out.block<kReach + 1, kReach + 1>(k, k) += weights[i] * bends * bends.transpose();
  }
  return out;
}

BandFit fit_bends(const BandSums& sums, const VectorIn& penalty) {
  const Index size = sums.cross.size();
  const Matrix& d = sums.bends;
  Bands a = Bands::Zero(kReach + 1, size + kReach);
  a.leftCols(size) = sums.gram;
  for (Index j = 0; j < penalty.size(); ++j) {
    for (Index k = 0; k < kReach; ++k) {
      for (Index i = k; i < kReach; ++i) a(i - k, j + k) += penalty[j] * d(k, j) * d(i, j);
    }
  }
  factor_bands(a, size);
  BandFit out{Vector(penalty.size()), Vector(penalty.size()), 0, 0};
  const Vector inverse_pivots = a.row(0).head(size);
  out.log_det = -log_sum(inverse_pivots) - log_sum(penalty);

  Vector solved = Vector::Zero(size + kReach);
  solved.head(size) = sums.cross;
  for (Index j = 0; j < size; ++j) {
    for (Index k = 1; k <= kReach; ++k) solved[j + k] -= a(k, j) * solved[j];
  }
  for (Index j = size - 1; j >= 0; --j) {
    solved[j] *= a(0, j);
    for (Index k = 1; k <= kReach; ++k) solved[j] -= a(k, j) * solved[j + k];
    // In this form, the rounding of a large penalty has only a second-order effect.
    const double later = sums.gram.col(j).tail<kReach>().dot(solved.segment<kReach>(j + 1));
    out.explained += solved[j] * (2 * (sums.cross[j] - later) - sums.gram(0, j) * solved[j]);
  }

  const Bands inverse = invert_bands(a, size);
  for (Index j = 0; j < penalty.size(); ++j) {
    double bend = 0;
    double variance = 0;
    for (Index k = 0; k < kReach; ++k) {
      bend += d(k, j) * solved[j + k];
      for (Index i = k; i < kReach; ++i) {
        variance += (i == k ? 1 : 2) * d(k, j) * d(i, j) * inverse(i - k, j + k);
      }
    }
    out.squares[j] = bend * bend;
    out.explained -= penalty[j] * bend * bend;
    out.edf[j] = std::clamp(1 - penalty[j] * variance, 0.0, 1.0);
  }
  return out;
}

Vector pool_neighbours(const VectorIn& x, double decay) {
  Vector out(x.size());
  double sum = 0;
  for (Index i = 0; i < x.size(); ++i) out[i] = sum = decay * sum + x[i];
  sum = 0;
  for (Index i = x.size() - 1; i >= 0; --i) {
    out[i] += decay * sum;
    sum = decay * sum + x[i];
  }
  return out;
}

}  // namespace basisreg
