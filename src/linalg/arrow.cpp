#include "linalg/arrow.h"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.h"
#include "linalg/product.h"

namespace basisreg {
namespace {

// A column is dependent if the others leave less than this share of its square. Sums of squares
// cannot resolve much less.
constexpr double kDependentShare = 1e-11;

// Overwrites a, given by its lower triangle, with the upper r of a^-1 = r r'.
bool inverse_root(MatrixOut a, double& log_det) {
  if (a.size() == 1 && a(0, 0) > 0) {  // A random intercept has one of these for each level.
    log_det += std::log(a(0, 0));
    a(0, 0) = 1 / std::sqrt(a(0, 0));
    return true;
  }
  if (!cholesky(a)) return false;
  log_det += 2 * a.diagonal().array().log().sum();
  a = invert_upper(view(a).t());
  return true;
}

// A factor of the Gram matrix of columns that had the given squared lengths.
LowRank independent_factor(const Matrix& gram, const Vector& squares) {
  const Vector scale = (squares.array() > 0).select(squares.array().rsqrt(), 0);
  const Matrix scaled = scale.asDiagonal() * gram * scale.asDiagonal();
  const auto column = [&](Index j, double* out) {
    Eigen::Map<Vector>(out, scaled.rows()) = scaled.col(j);
  };
  LowRank low = pivoted_cholesky(scaled.diagonal(), column, kDependentShare, scaled.rows());
  low.factor = squares.cwiseSqrt().asDiagonal() * low.factor;
  return low;
}

bool among(const Indices& set, Index i) {
  return std::find(set.begin(), set.end(), i) != set.end();
}

}  // namespace

void Arrow::reset(Layout to) {
  layout = to;
  corner.setZero(to.global, to.global);
  border.setZero(to.global + to.local, to.local * to.levels);
}

Vector Arrow::diagonal() const {
  Vector out(layout.size());
  out.head(layout.global) = corner.diagonal();
  for (Index j = 0; j < border.cols(); ++j) {
    out[layout.global + j] = border(layout.global + j % layout.local, j);
  }
  return out;
}

void Arrow::add(Index level, const Indices& columns, const MatrixIn& values) {
  for (Index j = 0; j < values.cols(); ++j) {
    double* to = column(level, columns[j]);
    for (Index i = 0; i <= j; ++i) to[columns[i]] += values(j, i);
  }
}

Matrix Arrow::gather(Index level, const Indices& columns) const {
  const auto count = static_cast<Index>(columns.size());
  Matrix out(count, count);
  for (Index j = 0; j < count; ++j) {
    const double* from = column(level, columns[j]);
    for (Index i = 0; i <= j; ++i) out(i, j) = out(j, i) = from[columns[i]];
  }
  return out;
}

bool ArrowFactor::factor(const Arrow& a, const Vector& penalty, const Indices& dropped) {
  layout_ = a.layout;
  const Index g = layout_.global;
  const Index q = layout_.local;
  log_det_ = 0;
  // A place is left out by a penalty so large that its coefficient is zero to rounding.
  constexpr double kExcluding = 1e100;
  Vector added = penalty;
  for (const Index place : dropped) {
    added[place] = kExcluding;
    log_det_ -= std::log(kExcluding);
  }
  local_roots_.resize(q, q * layout_.levels);
  coupling_.setZero(g, q * layout_.levels);
  for (Index first = 0; first < local_roots_.cols(); first += q) {
    auto root = local_roots_.middleCols(first, q);
    root = a.border.block(g, first, q, q).transpose();
    root.diagonal() += added.segment(g + first, q);
    if (!inverse_root(root, log_det_)) return false;
    add_product(1, view(a.border.block(0, first, g, q)), view(root),
                coupling_.middleCols(first, q));
  }
  global_root_.resize(g, g);
  copy(view(a.corner).t(), global_root_);
  global_root_.diagonal() += added.head(g);
  add_product(-1, view(coupling_), view(coupling_).t(), global_root_, kLowerResult);
  return inverse_root(global_root_, log_det_);
}

Matrix ArrowFactor::whiten(const MatrixIn& b) const {
  const Index g = layout_.global;
  const Index q = layout_.local;
  Matrix out = Matrix::Zero(b.rows(), b.cols());
  for (Index first = 0; first < local_roots_.cols(); first += q) {
    add_product(1, view(local_roots_.middleCols(first, q)).t(), view(b.middleRows(g + first, q)),
                out.middleRows(g + first, q));
  }
  Matrix left = b.topRows(g);
  add_product(-1, view(coupling_), view(out.bottomRows(coupling_.cols())), left);
  add_product(1, view(global_root_).t(), view(left), out.topRows(g));
  return out;
}

Vector ArrowFactor::solve(const Vector& b) const {
  const Index g = layout_.global;
  const Index q = layout_.local;
  Matrix white = whiten(b);
  Vector out = Vector::Zero(b.size());
  add_product(1, view(global_root_), view(white.topRows(g)), out.head(g));
  add_product(-1, view(coupling_).t(), view(out.head(g)), white.bottomRows(coupling_.cols()));
  for (Index first = 0; first < local_roots_.cols(); first += q) {
    add_product(1, view(local_roots_.middleCols(first, q)), view(white.middleRows(g + first, q)),
                out.segment(g + first, q));
  }
  return out;
}

Matrix ArrowFactor::local_slopes() const {
  const Index q = layout_.local;
  Matrix slopes = Matrix::Zero(layout_.global, coupling_.cols());
  for (Index first = 0; first < slopes.cols(); first += q) {
    add_product(1, view(coupling_.middleCols(first, q)),
                view(local_roots_.middleCols(first, q)).t(), slopes.middleCols(first, q));
  }
  return slopes;
}

Vector ArrowFactor::inverse_diagonal() const {
  const Index g = layout_.global;
  const Index q = layout_.local;
  Vector out = Vector::Zero(layout_.size());
  for (Index j = 0; j < g; ++j) out.head(j + 1) += global_root_.col(j).head(j + 1).cwiseAbs2();
  if (coupling_.cols() == 0) return out;
  out.tail(coupling_.cols()) =
      product(view(global_root_).t(), view(local_slopes())).colwise().squaredNorm();
  for (Index first = 0; first < local_roots_.cols(); first += q) {
    out.segment(g + first, q) += local_roots_.middleCols(first, q).rowwise().squaredNorm();
  }
  return out;
}

void ArrowFactor::invert(Arrow& out) const {
  const Index g = layout_.global;
  const Index q = layout_.local;
  out.reset(layout_);
  outer_gram(view(global_root_), out.corner, kUpperLeft);
  const Matrix slopes = local_slopes();
  add_product(-1, view(out.corner), view(slopes), out.border.topRows(g));
  for (Index first = 0; first < slopes.cols(); first += q) {
    auto own = out.border.block(g, first, q, q);
    const View root = view(local_roots_.middleCols(first, q));
    add_product(1, root, root.t(), own);
    add_product(-1, view(slopes.middleCols(first, q)).t(), view(out.border.block(0, first, g, q)),
                own);
  }
}

Indices dependent_places(const Arrow& a, const Indices& tested) {
  const auto split = std::lower_bound(tested.begin(), tested.end(), a.layout.global);
  const Indices global(tested.begin(), split);
  const Indices local(split, tested.end());
  const auto g = static_cast<Index>(global.size());
  const auto q = static_cast<Index>(local.size());
  Indices dropped;
  Matrix left = a.gather(0, global);
  const Vector squares = left.diagonal();
  for (Index level = 0; q > 0 && level < a.layout.levels; ++level) {
    const Matrix own = a.gather(level, local);
    const LowRank low = independent_factor(own, own.diagonal());
    const Index rank = low.factor.cols();
    Matrix lower(rank, rank);
    Matrix overlap(g, rank);
    for (Index k = 0; k < rank; ++k) {
      lower.row(k) = low.factor.row(low.pivots[k]);
      const double* from = a.column(level, local[low.pivots[k]]);
      for (Index i = 0; i < g; ++i) overlap(i, k) = from[global[i]];
    }
    solve_right(view(lower).t(), overlap);
    add_product(-1, view(overlap), view(overlap).t(), left);
    for (Index j = 0; j < q; ++j) {
      if (!among(low.pivots, j)) dropped.push_back(a.layout.place(level, local[j]));
    }
  }
  const LowRank low = independent_factor(left, squares);
  for (Index j = 0; j < g; ++j) {
    if (!among(low.pivots, j)) dropped.push_back(global[j]);
  }
  return dropped;
}

}  // namespace basisreg
