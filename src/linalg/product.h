// Matrix products. Every factorisation is built on these, so speed does not depend on R's BLAS.
#ifndef BASISREG_LINALG_PRODUCT_H
#define BASISREG_LINALG_PRODUCT_H

#include "linalg/types.h"

namespace basisreg {

// A read-only matrix that can be transposed for free.
struct View {
  const double* data;
  Index rows;
  Index cols;
  Index row_step;
  Index col_step;

  double operator()(Index i, Index j) const { return data[i * row_step + j * col_step]; }
  View t() const { return {data, cols, rows, col_step, row_step}; }
  View block(Index i, Index j, Index height, Index width) const {
    return {data + i * row_step + j * col_step, height, width, row_step, col_step};
  }
};

template <typename Dense>
View view(const Dense& a) {
  return {a.data(), a.rows(), a.cols(), 1, a.outerStride()};
}

// Known zeros, or results not needed, that a product may skip. They combine with |.
enum Structure : unsigned {
  kFull = 0,
  kLowerResult = 1,  // Entries of c above the diagonal are left unspecified.
  kUpperLeft = 2,    // a is upper triangular.
  kUpperRight = 4,   // b is upper triangular.
};

// c += alpha * a * b
void add_product(double alpha, View a, View b, MatrixOut c, unsigned structure = kFull);

Matrix product(View a, View b, unsigned structure = kFull);

// Quicker than assignment where `from` is transposed.
void copy(View from, MatrixOut to);

// Copies the lower triangle onto the upper.
void mirror_lower(MatrixOut c);

// c = a * a'
void outer_gram(View a, MatrixOut c, unsigned structure = kFull);

}  // namespace basisreg

#endif
