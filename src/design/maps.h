// The map C from the coefficients to the multiples of the raw functions. It is block diagonal.
#ifndef BASISREG_DESIGN_MAPS_H
#define BASISREG_DESIGN_MAPS_H

#include <array>
#include <memory>
#include <vector>

#include "design/rows.h"
#include "linalg/arrow.h"
#include "linalg/product.h"

namespace basisreg {

class Maps {
 public:
  Maps() = default;
  // Also tells each block's penalty where it lies.
  Maps(Rows& rows, std::shared_ptr<const Layout> raw);

  const std::shared_ptr<const Layout>& layout() const { return layouts_[kCoefficients]; }

  Matrix to_raw(const MatrixIn& beta) const { return apply(beta, kRaw); }       // C beta
  Matrix from_raw(const MatrixIn& b) const { return apply(b, kCoefficients); }  // C' b
  Arrow to_raw(const Arrow& a) const { return apply(a, kRaw); }  // C A C', where rows meet it
  Arrow from_raw(const Arrow& a) const { return apply(a, kCoefficients); }  // C' A C
  // The coefficients of some multiples that C can give.
  Vector coefficients(const VectorIn& b) const;

 private:
  enum Side : int { kRaw = 0, kCoefficients = 1 };

  // One block, or a run of those that have no map.
  struct Segment {
    const Matrix* map;
    Index first[2];
    Index size[2];
    Index band;  // No row meets two of its raw functions that lie further apart.
  };

  // The segments of the global functions, or of a node's.
  const std::vector<Segment>& segments(Index node) const { return segments_[1 + groups_[node]]; }
  // Turns the rows of `from` into those of one side.
  static void turn_rows(const std::vector<Segment>& segments, View from, Side to, MatrixOut out);
  static void turn_columns(const std::vector<Segment>& segments, View from, Side to, MatrixOut out);
  // The lower triangle of a segment's own block, and the whole of a corner.
  static void turn_block(const Segment& segment, View from, Side to, MatrixOut out);
  void turn_corner(View from, Side to, MatrixOut out) const;
  Matrix apply(const MatrixIn& x, Side to) const;
  Arrow apply(const Arrow& a, Side to) const;

  std::array<std::shared_ptr<const Layout>, 2> layouts_;
  std::vector<std::vector<Segment>> segments_;
  Indices groups_;  // Of each node.
  bool identity_ = true;
};

}  // namespace basisreg

#endif
