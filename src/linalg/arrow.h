// Symmetric matrices shaped like an arrow, as normal equations are when a factor has many levels.
//
// Global columns meet all others. Local columns come in one block per level, and the blocks do not
// meet. A level sees the global columns and then its own, and entries are addressed in that view.
// A vector holds the global entries and then those of each level.
#ifndef BASISREG_LINALG_ARROW_H
#define BASISREG_LINALG_ARROW_H

#include <vector>

#include "linalg/types.h"

namespace basisreg {

struct Layout {
  Index global = 0;
  Index local = 0;
  Index levels = 0;

  Index size() const { return global + local * levels; }
  // The place in a vector of column j of a level's view.
  Index place(Index level, Index j) const { return j < global ? j : j + level * local; }
  // And back.
  Index seen(Index place) const {
    return place < global ? place : global + (place - global) % local;
  }
};

// Only the upper triangle is kept.
struct Arrow {
  Layout layout;
  Matrix corner;  // Global by global.
  Matrix border;  // The local columns of each level, over the rows of its view.

  void reset(Layout to);
  double* column(Index level, Index j) {
    return j < layout.global ? &corner(0, j) : &border(0, level * layout.local + j - layout.global);
  }
  const double* column(Index level, Index j) const {
    return j < layout.global ? &corner(0, j) : &border(0, level * layout.local + j - layout.global);
  }
  Vector diagonal() const;

  // Adds a symmetric matrix, given by its lower triangle, at these columns, which increase.
  void add(Index level, const Indices& columns, const MatrixIn& values);
  // The symmetric matrix of these columns, which increase.
  Matrix gather(Index level, const Indices& columns) const;
};

// A Cholesky factor, which eliminates the levels first.
class ArrowFactor {
 public:
  // Factors a + diag(penalty), with the `dropped` places left out. False if rounding prevents it.
  bool factor(const Arrow& a, const Vector& penalty, const Indices& dropped);

  double log_det() const { return log_det_; }
  // For the lower factor L, L^-1 b. Its inner products are those of b in the inverse.
  Matrix whiten(const MatrixIn& b) const;
  Vector solve(const Vector& b) const;
  Vector inverse_diagonal() const;
  // The entries of the inverse where the arrow has any.
  void invert(Arrow& out) const;

 private:
  // Regresses the local columns on the global ones: one column per local place.
  Matrix local_slopes() const;

  Layout layout_;
  Matrix global_root_;  // The inverse of the corner's Schur complement is root root'.
  Matrix local_roots_;  // Likewise for each level's own block, side by side.
  Matrix coupling_;     // The border's global rows times those roots.
  double log_det_ = 0;
};

// The places, among the columns of the view that are `tested`, that depend on the others.
Indices dependent_places(const Arrow& a, const Indices& tested);

}  // namespace basisreg

#endif
