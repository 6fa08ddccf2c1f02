// A prior under which each site depends on a few earlier ones. Its precision is U'U, for a sparse
// lower triangular U that turns the sites' values into independent standard normals.
#ifndef BASISREG_PRIOR_MARKOV_H
#define BASISREG_PRIOR_MARKOV_H

#include <functional>
#include <memory>
#include <vector>

#include "linalg/simd.h"
#include "linalg/types.h"

namespace basisreg {

struct Layout;

struct Markov {
  // A column for each site, of its neighbours and then itself; -1 where it lacks one.
  Eigen::MatrixXi neighbours;
  Index settings = 0;
  // The rows of U, laid out as the neighbours are, and then their derivatives in each setting.
  std::function<std::vector<Matrix>(const VectorIn& settings)> weigh;
  // Where the last layout that was seen has the pairs among each site and its neighbours.
  mutable std::shared_ptr<const Layout> layout;
  mutable std::vector<int> entries;
};

// AR(1) series, in the order of time. A lag is that from the site before, and is infinite where a
// series begins. The setting is the shape of a correlation, and the variance is 1.
Markov series_prior(const VectorIn& lags, bool whole_lags);

// Vecchia's approximation to a process of variance 1, whose settings are the logs of its widths.
// Each site has a `nugget` of its own, which bounds the precision.
Markov field_prior(const MatrixIn& sites, Eigen::MatrixXi neighbours, Shape shape, double nugget);

}  // namespace basisreg

#endif
