// A k-d tree whose nodes, level by level, run from coarse to fine. Each holds the site nearest the
// middle of its part, so the sites before any one are spread through them all, and a search can
// keep to them. The order alone defines the tree: the children of site i are 2i + 1 and 2i + 2.
#ifndef BASISREG_PRIOR_TREE_H
#define BASISREG_PRIOR_TREE_H

#include <array>
#include <utility>

#include "linalg/types.h"

namespace basisreg {

constexpr Index kMostInputs = 3;
using Site = std::array<double, kMostInputs>;  // Inputs that are not used are 0.

struct Box {
  Site low;
  Site high;

  Index longest() const;
  void include(const Box& other);
  double squared_distance(const Box& other) const;
};

Site site_of(const MatrixIn& x, Index row);

// The rows of x in the order of their tree.
Indices tree_order(const MatrixIn& x);

class Tree {
 public:
  using Found = std::vector<std::pair<double, Index>>;  // Squared distances, and sites.

  // The rows of x must be in tree_order().
  explicit Tree(const MatrixIn& x);

  Index size() const { return static_cast<Index>(nodes_.size()); }
  const Box& bounds() const { return nodes_[0].box; }

  // The `count` sites before `end` that are nearest to a box, and not among the sorted `skipped`.
  // The farthest comes first.
  void nearest(const Box& box, Index end, Index count, const Indices& skipped, Found& found) const;

  // The number of sites in a box, or some number above `most`.
  Index count_within(const Box& box, Index most) const;

 private:
  struct Node {
    Site site;
    Box box;
  };
  std::vector<Node> nodes_;
};

}  // namespace basisreg

#endif
