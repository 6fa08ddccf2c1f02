// Householder QR.
#ifndef BASISREG_LINALG_QR_H
#define BASISREG_LINALG_QR_H

#include "linalg/types.h"

namespace basisreg {

// A column is dependent when the columns before it leave less than this fraction of its length.
// It is below lm()'s 1e-7 because refinement can still solve such problems.
constexpr double kRankTolerance = 1e-10;

// The Euclidean length of x, free of overflow and underflow.
double safe_norm(Index n, const double* x);

// Finds I - tau v v' that maps x to a multiple of its first axis, and returns tau. On return x[0]
// holds that multiple, and the rest of x holds v, whose first entry is 1.
double make_reflector(Index n, double* x);

// Applies to each column of b the reflector that make_reflector() left in v.
void reflect(const double* v, double tau, MatrixOut b);

struct Qr {
  Matrix packed;  // R, with the reflectors below its diagonal.
  Vector tau;

  Matrix r() const;
  Matrix thin_q() const;
  void apply_qt(MatrixOut b) const;
};

Qr factor_qr(Matrix a);

// A QR of those columns of a that do not depend on earlier ones, as lm() picks them.
Qr factor_independent(const MatrixIn& a, Indices& kept);

}  // namespace basisreg

#endif
