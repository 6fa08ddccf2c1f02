// The normal equations C'GC of a problem, assembled panel by panel, and their derivatives.
#ifndef BASISREG_DESIGN_NORMAL_H
#define BASISREG_DESIGN_NORMAL_H

#include <vector>

#include "design/problem.h"
#include "engine/solver.h"
#include "linalg/arrow.h"

namespace basisreg {

// The columns of all blocks on one panel.
struct Sheet {
  const Panel* panel = nullptr;
  Indices columns;  // In the view of the panel's level.
  Indices starts;   // Where each block's columns begin, and where the last end.
  Matrix values;
  Matrix weighted;  // The panel's Gram matrix times the values, unless that is the identity.

  const Matrix& gram_values() const { return panel->gram.size() == 0 ? values : weighted; }
};

// What the derivative dC in one setting gives.
struct ColumnSlope {
  double trace = 0;   // The derivative of the log determinant.
  double growth = 0;  // That of the term's size.
  Vector moved;       // dC beta, at the nodes of its carrier.
  Vector pulled;      // dC' a, for all coefficients.
};

class Normal {
 public:
  explicit Normal(Problem& problem);

  Prepared assemble(const Shapes& shapes, const Vector& least);

  const Arrow& gram() const { return gram_; }
  // The term of each column of the view, or -1.
  const Indices& owners() const { return owners_; }
  const std::vector<Sheet>& sheets(std::size_t carrier) const { return sheets_[carrier]; }

  Vector times(const Vector& beta) const;             // C beta
  Matrix transpose_times(const MatrixIn& u) const;    // C' u
  void add_own(const Sheet& sheet, Arrow& to) const;  // One panel's share of C'GC.

  // The slope in each setting, given the inverse of the penalised equations.
  std::vector<ColumnSlope> slopes(const Arrow& inverse, const Vector& beta, const Vector& a);

 private:
  struct Held {
    Request request;
    Basis basis;
    Index first = 0;  // In the view.
    bool current = false;
  };
  using Panels = std::vector<std::vector<Matrix>>;

  void lay_out();
  void fill_sheets(std::size_t c);
  void add_cross();
  // G C inverse, at the columns of each sheet.
  Panels sensitivities(const Arrow& inverse) const;
  // Calls visit(p, first seen node) for the panels of an earlier carrier that one level sees.
  template <typename Visit>
  void for_seen_panels(std::size_t c, Visit visit) const;

  Problem& problem_;
  std::vector<std::vector<Held>> held_;
  std::vector<std::vector<Sheet>> sheets_;
  Indices earlier_;  // For each carrier, the number of columns in the view before its own.
  Indices owners_;
  Arrow gram_;
  Matrix across_;  // cross times the columns of the earlier carriers.
  bool assembled_ = false;
};

}  // namespace basisreg

#endif
