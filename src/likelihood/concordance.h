// Harrell's concordance (JAMA 247, 1982), in time n log n.
#ifndef BASISREG_LIKELIHOOD_CONCORDANCE_H
#define BASISREG_LIKELIHOOD_CONCORDANCE_H

#include "linalg/types.h"

namespace basisreg {

// Of the pairs of an event and a row that outlasts it, the weighted share in which the event has
// the higher `rank`, from 1. Ties count as half. The times are numbered as in cox.h.
double concordance(const VectorIn& event, const VectorIn& weights, const int* first,
                   const int* last, const int* rank);

}  // namespace basisreg

#endif
