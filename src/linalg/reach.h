// Solves with unit vectors, which reach only the ancestors of their columns in a sparse factor.
#ifndef BASISREG_LINALG_REACH_H
#define BASISREG_LINALG_REACH_H

#include "linalg/supernodal.h"

namespace basisreg {

// Some rows of L'^-1, without the columns that none of them reaches. A row of -1 is zeros.
Matrix inverse_root(const Supernodes& shape, const double* factor, const Indices& wanted);

}  // namespace basisreg

#endif
