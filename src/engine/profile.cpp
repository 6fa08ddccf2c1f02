#include "engine/profile.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

using Array = Eigen::ArrayXd;

constexpr double kLeastComplement = 1e-10;

// Reduces the first `width` columns of a to bidiagonal form. The others are right-hand sides.
// Returns the reflectors that acted on the columns.
Qr bidiagonalise(Matrix& a, Index width, Profile& out) {
  const Index m = a.rows();
  const Index size = std::min(m + 1, width);
  out.diagonal = Vector::Zero(size);
  out.above = Vector::Zero(size);
  const Index turns = std::max<Index>(size - 1, 0);
  Qr right{Matrix::Zero(std::max<Index>(width - 1, 0), turns), Vector::Zero(turns)};
  const Kernels& simd = kernels();
  Vector image(m);
  for (Index k = 0; k < std::min(m, width); ++k) {
    const double tau = make_reflector(m - k, &a(k, k));
    out.diagonal[k] = a(k, k);
    reflect(&a(k, k), tau, a.bottomRightCorner(m - k, a.cols() - k - 1));
    const Index rest = width - k - 1;
    if (rest == 0) break;
    right.packed.col(k).tail(rest) = a.row(k).segment(k + 1, rest);
    double* v = &right.packed(k, k);
    right.tau[k] = make_reflector(rest, v);
    out.above[k] = v[0];
    v[0] = 1;
    const Index below = m - k - 1;
    if (below == 0) break;
    image.setZero();
    for (Index j = 0; j < rest; ++j) simd.axpy(below, v[j], &a(k + 1, k + 1 + j), image.data());
    for (Index j = 0; j < rest; ++j) {
      simd.axpy(below, -right.tau[k] * v[j], image.data(), &a(k + 1, k + 1 + j));
    }
    if (below * rest > 100000) poll();
  }
  return right;
}

// Givens rotations of sqrt(lambda) I into B, free of square roots and of cancellation. They give
// B'B + lambda I = L D L' with L(i + 1, i) = a_i b_i / D_i.
struct Shifted {
  Vector pivots;        // D
  Vector multipliers;   // The subdiagonal of L.
  Vector coefficients;  // The ridge solution.
};

Shifted shift(const Profile& profile, Index response, double lambda) {
  const Index size = profile.diagonal.size();
  Shifted out{Vector(size), Vector(size), Vector(size)};
  double carried = lambda;
  double side = 0;
  for (Index i = 0; i < size; ++i) {
    const double a = profile.diagonal[i];
    const double b = profile.above[i];
    const double c = profile.response(i, response);
    const double pivot = a * a + carried;
    out.pivots[i] = pivot;
    out.multipliers[i] = a * b / pivot;
    out.coefficients[i] = (a * c + side) / pivot;
    side = b * (carried * c - a * side) / pivot;
    carried = lambda + b * b * carried / pivot;
  }
  for (Index i = size - 2; i >= 0; --i) {
    out.coefficients[i] -= out.multipliers[i] * out.coefficients[i + 1];
  }
  return out;
}

double effective_df(const Profile& profile, double lambda) {
  const Shifted shifted = shift(profile, 0, lambda);
  double variance = 0;
  double edf = 0;
  for (Index i = shifted.pivots.size() - 1; i >= 0; --i) {
    variance = 1 / shifted.pivots[i] + shifted.multipliers[i] * shifted.multipliers[i] * variance;
    edf += 1 - lambda * variance;
  }
  return edf;
}

}  // namespace

Profile make_profile(const Ridge& rest, const MatrixIn& z, Index columns) {
  const Index width = z.cols();
  const Index responses = rest.rotated.cols();
  const Index known = rest.qr.tau.size();
  Profile out{};
  out.size = z.squaredNorm();
  out.rows = rest.rotated.rows() - known;

  Matrix all = Matrix::Zero(rest.rotated.rows(), width + responses);
  all.topLeftCorner(z.rows(), width) = z;
  rest.qr.apply_qt(all.leftCols(width));
  all.rightCols(responses) = rest.rotated;
  Matrix work = all.bottomRows(out.rows);
  if (work.rows() > 2 * work.cols() && width > 24) work = factor_qr(std::move(work)).r();

  const Qr right = bidiagonalise(work, width, out);
  const Index size = out.diagonal.size();
  const Index used = std::min(size, work.rows());
  out.response = Matrix::Zero(size, responses);
  out.response.topRows(used) = work.topRightCorner(used, responses);
  out.outside = work.bottomRightCorner(work.rows() - used, responses).colwise().squaredNorm();

  if (columns >= 0) {
    Matrix turn = Matrix::Identity(width, size);
    if (size > 1) turn.bottomRightCorner(width - 1, size - 1) = right.thin_q();
    const Matrix overlap = product(view(all.topLeftCorner(known, width)), view(turn));
    out.rotation.resize(columns + width, size);
    out.rotation.topRows(columns) = -ridge_back_solve(rest, overlap, columns);
    out.rotation.bottomRows(width) = turn;
  }
  return out;
}

Vector profile_reml(const Profile& profile, Index response, const VectorIn& lambda, double df,
                    double noise_floor) {
  // The recurrence of shift(), on all lambdas at once, keeping what the rotations cast out.
  const Index count = lambda.size();
  const Array penalty = lambda.array();
  const Array inverse = penalty.inverse();
  Array carried = penalty;
  Array side = Array::Zero(count);
  Array minimum = Array::Constant(count, profile.outside[response] + noise_floor);
  Array log_det = Array::Zero(count);
  Array det = Array::Ones(count);
  Array reciprocal(count);
  Array left(count);
  Array next(count);
  const Index size = profile.diagonal.size();
  for (Index i = 0; i < size; ++i) {
    const double a = profile.diagonal[i];
    const double b = profile.above[i];
    reciprocal = (a * a + carried).inverse();
    det *= (a * a + carried) * inverse;
    left = carried * profile.response(i, response) - a * side;
    next = penalty + b * b * carried * reciprocal;
    side = b * left * reciprocal;
    minimum += (left / carried) * (left * reciprocal) * (penalty / next);
    carried = next;
    if (i + 1 == size || det.maxCoeff() > 1e100) {
      log_det += det.log();
      det.setOnes();
    }
  }
  constexpr double kTwoPi = 6.283185307179586;
  return 0.5 * (df * (1 + (kTwoPi / df * minimum).log()) + log_det);
}

Interval lambda_range(const Profile& profile, double floor) {
  constexpr double kLeastResidualDf = 1e-3;
  const double size = profile.size > 0 ? profile.size : 1;
  Interval range{floor * size, 1e8 * size};
  if (profile.rows == 0 || profile.diagonal.size() < profile.rows) return range;
  for (double lambda = 1e-4 * size; lambda > range.lower;) {
    const double left = static_cast<double>(profile.rows) - effective_df(profile, lambda);
    if (left > 0 && left < kLeastResidualDf) range.lower = lambda * kLeastResidualDf / left;
    lambda /= 100;
  }
  return range;
}

Matrix profile_row_sums(const Profile& profile, Index response, const VectorIn& lambda,
                        const MatrixIn& rotated, const VectorIn& residual,
                        const VectorIn& leverage) {
  constexpr Index kRows = 256;
  using Strip = Eigen::Array<double, Eigen::Dynamic, 1, 0, kRows, 1>;
  Matrix sums = Matrix::Zero(lambda.size(), 3);
  parallel_for(lambda.size(), 12.0 * static_cast<double>(rotated.size()), [&](Index l) {
    const Shifted shifted = shift(profile, response, lambda[l]);
    for (Index first = 0; first < rotated.rows(); first += kRows) {
      const Index count = std::min(kRows, rotated.rows() - first);
      Strip error = residual.segment(first, count);
      Strip hat = leverage.segment(first, count);
      Strip solved = Strip::Zero(count);
      for (Index j = 0; j < rotated.cols(); ++j) {
        const auto column = rotated.col(j).segment(first, count).array();
        solved = column - (j == 0 ? 0 : shifted.multipliers[j - 1]) * solved;
        hat += solved.square() * (1 / shifted.pivots[j]);
        error -= shifted.coefficients[j] * column;
      }
      sums(l, 0) += error.square().sum();
      sums(l, 1) += hat.sum();
      for (Index i = 0; i < count; ++i) {
        if (1 - leverage[first + i] < kLeastComplement) continue;
        const double complement = 1 - hat[i];
        sums(l, 2) += complement < kLeastComplement
                          ? std::numeric_limits<double>::infinity()
                          : error[i] * error[i] / (complement * complement);
      }
    }
  });
  return sums;
}

}  // namespace basisreg
