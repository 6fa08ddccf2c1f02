// How the levels of a term differ from independent copies. Their precision is a fixed sparse matrix
// times that of one level: diagonal where each has its own lambda, and linked where they are areas.
#ifndef BASISREG_PRIOR_STRUCTURE_H
#define BASISREG_PRIOR_STRUCTURE_H

#include <utility>
#include <vector>

#include "linalg/types.h"

namespace basisreg {

using Links = std::vector<std::pair<int, int>>;

struct LevelStructure {
  Vector diagonal;
  Links links;     // Each pair of levels that has an entry, once,
  Vector entries;  // and those entries.
  double log_det = 0;
};

// Besag's intrinsic autoregression over some areas. Each connected part is scaled so that the
// geometric mean of its variances about its own mean is 1 (Sorbye and Rue, Spatial Statistics 8,
// 2014). That mean gets the given precision, from a ridge, and a lone area is such a mean.
LevelStructure besag_structure(Index areas, Links links, double lone_mean, double several_means);

// Columns of standard normals as draws with a structure's precision.
Matrix structure_draws(const LevelStructure& structure, Matrix normal);

}  // namespace basisreg

#endif
