// Where a search along one positive setting should look next.
#ifndef BASISREG_CORE_SPLIT_H
#define BASISREG_CORE_SPLIT_H

#include <optional>

#include "types.h"

namespace basisreg {

// A value inside the interval that could hide the best score, unless none could gain `enough` on
// the best so far. `values` increase. The score jumps just above each span / k; with a span of 0 it
// has no jumps.
std::optional<double> next_split(const VectorIn& values, const VectorIn& scores, double span,
                                 double enough);

}  // namespace basisreg

#endif
