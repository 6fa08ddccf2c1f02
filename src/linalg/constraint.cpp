// The dual method of Goldfarb and Idnani (Mathematical Programming 27, 1983), for a unit Hessian.
#include "linalg/constraint.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "linalg/product.h"
#include "linalg/runtime.h"

namespace basisreg {
namespace {

// A normal of length 1 that leaves less than this beside the active ones depends on them.
constexpr double kDependentLength = 1e-13;
// A constraint is met if it is missed by less than this share of the terms that make it up.
constexpr double kMetShare = 1e-13;
// The method ends after a few steps for each constraint. Only rounding could make it take more.
constexpr Index kStepsPerConstraint = 50;

// The active normals as q r, with their multipliers.
class ActiveSet {
 public:
  ActiveSet(Index size, Index most) : q_(size, most), r_(most, most) {}

  Index count() const { return static_cast<Index>(members.size()); }
  Matrix basis() const { return q_.leftCols(count()); }

  // Splits a normal into its coordinates in q and what is left, which it returns.
  Vector split(const Vector& normal, Vector& coordinates) const {
    Vector left = normal;
    coordinates = Vector::Zero(count());
    for (int pass = 0; pass < 2; ++pass) {
      const Vector more = product(view(q_.leftCols(count())).t(), view(left));
      add_product(-1, view(q_.leftCols(count())), view(more), left);
      coordinates += more;
    }
    return left;
  }

  // The multiples of the active normals that have these coordinates.
  Vector multiples(Vector coordinates) const {
    for (Index j = count() - 1; j >= 0; --j) {
      coordinates[j] /= r_(j, j);
      coordinates.head(j) -= coordinates[j] * r_.col(j).head(j);
    }
    return coordinates;
  }

  void add(Index member, double multiplier, const Vector& coordinates, const Vector& left) {
    const Index k = count();
    r_.col(k).head(k) = coordinates;
    r_(k, k) = left.norm();
    q_.col(k) = left / r_(k, k);
    members.push_back(member);
    multipliers.push_back(multiplier);
  }

  void drop(Index k) {
    members.erase(members.begin() + k);
    multipliers.erase(multipliers.begin() + k);
    for (Index j = k; j < count(); ++j) r_.col(j).head(j + 2) = r_.col(j + 1).head(j + 2);
    for (Index j = k; j < count(); ++j) {
      const double length = std::hypot(r_(j, j), r_(j + 1, j));
      const double c = r_(j, j) / length;
      const double s = r_(j + 1, j) / length;
      const auto rotate = [c, s](double& a, double& b) {
        const double turned = c * a + s * b;
        b = c * b - s * a;
        a = turned;
      };
      for (Index i = j; i < count(); ++i) rotate(r_(j, i), r_(j + 1, i));
      for (Index i = 0; i < q_.rows(); ++i) rotate(q_(i, j), q_(i, j + 1));
    }
  }

  Indices members;
  std::vector<double> multipliers;

 private:
  Matrix q_;
  Matrix r_;
};

// Moves z until it meets one more constraint. False if that depends on others that must stay.
bool meet(const Vector& normal, double bound, Index member, ActiveSet& active, Vector& z) {
  for (double multiplier = 0;;) {
    Vector coordinates;
    const Vector left = active.split(normal, coordinates);
    const Vector multiples = active.multiples(coordinates);
    const bool dependent = left.norm() < kDependentLength;
    double step = dependent ? kInfinity : (bound - normal.dot(z)) / left.squaredNorm();
    Index leaving = -1;
    for (Index k = 0; k < active.count(); ++k) {
      if (multiples[k] <= 0 || active.multipliers[k] / multiples[k] >= step) continue;
      step = active.multipliers[k] / multiples[k];
      leaving = k;
    }
    if (step == kInfinity) return false;
    if (!dependent) z += step * left;
    for (Index k = 0; k < active.count(); ++k) active.multipliers[k] -= step * multiples[k];
    multiplier += step;
    if (leaving < 0) {
      active.add(member, multiplier, coordinates, left);
      return true;
    }
    active.drop(leaving);
  }
}

}  // namespace

Nearest nearest_feasible(const MatrixIn& normals, const VectorIn& bounds) {
  const Index count = normals.cols();
  const Vector lengths = normals.colwise().norm();
  const Vector scale = (lengths.array() > 0).select(lengths.array().inverse(), 0);
  const Matrix units = normals * scale.asDiagonal();
  Vector least = bounds.cwiseProduct(scale);
  ActiveSet active(normals.rows(), std::min(count, normals.rows()) + 1);
  Vector z = Vector::Zero(normals.rows());
  for (Index steps = 0; steps < kStepsPerConstraint * count; ++steps) {
    poll();
    Vector missed = least - product(view(units).t(), view(z));
    for (const Index member : active.members) missed[member] = 0;
    Index worst = 0;
    if (missed.maxCoeff(&worst) <= kMetShare * z.norm()) break;
    if (!meet(units.col(worst), least[worst], worst, active, z)) least[worst] = -kInfinity;
  }
  return {z, active.basis()};
}

}  // namespace basisreg
