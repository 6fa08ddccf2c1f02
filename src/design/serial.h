// Serially correlated noise. A row is whitened by taking away what the previous one predicts.
#ifndef BASISREG_DESIGN_SERIAL_H
#define BASISREG_DESIGN_SERIAL_H

#include "linalg/types.h"

namespace basisreg {

struct Serial {
  const int* previous = nullptr;    // From 1. A row with none has itself.
  const double* lag = nullptr;      // Infinite for a row with none. Null for independent rows.
  const double* weights = nullptr;  // Null for equal weights.
  double rho = 0;

  // From row `first` on: what multiplies each row, and what the previous one that is taken away.
  void factors(Index first, MatrixOut out) const;
};

struct Gaps {
  double count = 0;
  double least = kInfinity;
  double most = 0;
};

// Writes each row's previous one, as in Serial, and the time since. `order` sorts the rows by group
// and then by time, and counts from 1. It is null if they are sorted, and `group` if there is one.
Gaps link_rows(const VectorIn& time, const int* group, const int* order, int* previous,
               double* gap);

// The negative log marginal likelihood of a step function in independent noise, summed over all
// places of its jumps (Barry and Hartigan, Annals of Statistics 1992). A jump follows each row with
// chance `rate`, and the levels are standard normal. `precision` is that of each row's noise.
double step_score(const VectorIn& y, const VectorIn& precision, double rate);

}  // namespace basisreg

#endif
