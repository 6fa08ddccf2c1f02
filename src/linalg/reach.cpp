#include "linalg/reach.h"

namespace basisreg {

Matrix inverse_root(const Supernodes& shape, const double* factor, const Indices& wanted) {
  Indices place(shape.size(), -1);
  for (const Index column : wanted) {
    if (column >= 0) place[column] = 0;
  }
  Indices reached;
  for (Index column = 0; column < shape.size(); ++column) {
    if (place[column] < 0) continue;
    place[column] = static_cast<Index>(reached.size());
    reached.push_back(column);
    const Index s = shape.owner[column];
    for (Index i = column - shape.first[s] + 1; i < shape.height(s); ++i)
      place[shape.rows[shape.starts[s] + i]] = 0;
  }

  Matrix out = Matrix::Zero(static_cast<Index>(wanted.size()), static_cast<Index>(reached.size()));
  for (Index k = 0; k < out.rows(); ++k) {
    if (wanted[k] >= 0) out(k, place[wanted[k]]) = 1;
  }
  for (const Index column : reached) {
    const Index s = shape.owner[column];
    const Index j = column - shape.first[s];
    const double* values = factor + shape.offsets[s] + j * shape.height(s);
    auto solved = out.col(place[column]);
    solved /= values[j];
    for (Index i = j + 1; i < shape.height(s); ++i)
      out.col(place[shape.rows[shape.starts[s] + i]]) -= values[i] * solved;
  }
  return out;
}

}  // namespace basisreg
