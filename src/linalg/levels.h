// QR of a design whose local columns are repeated for each level of a factor, level by level.
#ifndef BASISREG_LINALG_LEVELS_H
#define BASISREG_LINALG_LEVELS_H

#include "linalg/types.h"

namespace basisreg {

// Row i has `local` in the columns of its own level, and `rest` in columns that all levels share.
struct LevelRows {
  MatrixIn local;
  MatrixIn rest;
  const int* level;  // From 1.
  Index levels;
};

// Fewer rows with the same inner products: no more per level than it has local columns, and a
// triangle with no local part.
struct Compressed {
  Matrix local;
  Matrix rest;
  Indices level;  // From 0.
};

Compressed compress_levels(const LevelRows& rows);

// The ridge regression of `rest` on the local columns. Rows run over (local column, level).
struct Eliminated {
  Matrix slopes;     // Its coefficients.
  Matrix root;       // Each level's (x'x + Lambda)^-1 is root root'.
  Indices kept;      // The columns that could be estimated.
  Matrix remainder;  // A triangle with the inner products of what is left of `rest`.
  double log_det = 0;
  Index unpenalised = 0;
};

Eliminated eliminate_levels(const LevelRows& rows, const VectorIn& penalty);

// The sum over j of local(i, j) times row index(j, level[i]) of b. An index counts from 1, and 0
// stands for a row of zeros.
Matrix local_product(const MatrixIn& local, const int* level,
                     const Eigen::Ref<const Eigen::MatrixXi>& index, const MatrixIn& b);

}  // namespace basisreg

#endif
