// The nearest point that meets linear inequalities.
#ifndef BASISREG_LINALG_CONSTRAINT_H
#define BASISREG_LINALG_CONSTRAINT_H

#include "linalg/types.h"

namespace basisreg {

struct Nearest {
  Vector point;
  Matrix held;  // Orthonormal columns that span the normals of the active constraints.
};

// The shortest z with normals' z >= bounds. The constraints must have a solution.
Nearest nearest_feasible(const MatrixIn& normals, const VectorIn& bounds);

}  // namespace basisreg

#endif
