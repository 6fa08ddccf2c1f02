// A likelihood in one predictor whose rows are not independent. Its information is the diagonal
// that expand() gives, less a part that the rows share. A pass tells it of all rows beforehand.
#ifndef BASISREG_LIKELIHOOD_COUPLING_H
#define BASISREG_LIKELIHOOD_COUPLING_H

#include <vector>

#include "linalg/types.h"

namespace basisreg {

template <typename T>
struct Span {
  const T* first;
  const T* last;
  const T* begin() const { return first; }
  const T* end() const { return last; }
  Index size() const { return last - first; }
};

// The functions that each row meets, of so many in all.
struct SparseRows {
  struct Entry {
    Index place;
    double value;
  };

  Span<Entry> operator[](Index i) const {
    return {entries.data() + i * width, entries.data() + (i + 1) * width};
  }

  Index size = 0;
  Index width = 0;  // Shorter rows end in zeros.
  std::vector<Entry> entries;
};

class Coupling {
 public:
  virtual ~Coupling() = default;

  // Comes before expand(), and before either of the others.
  virtual void place(const Vector& eta) = 0;
  // The shared part of the information in the coefficients.
  virtual Matrix shared(const SparseRows& x) const = 0;
  // Comes before differentiate(), with the covariance of the coefficients.
  virtual void vary(const SparseRows& x, const Matrix& covariance) = 0;
};

}  // namespace basisreg

#endif
