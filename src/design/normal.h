// The design of sums over cells: the normal equations C'GC, assembled panel by panel, and their
// derivatives.
#ifndef BASISREG_DESIGN_NORMAL_H
#define BASISREG_DESIGN_NORMAL_H

#include <vector>

#include "design/carriers.h"
#include "design/design.h"

namespace basisreg {

class CellDesign final : public Design {
 public:
  explicit CellDesign(Cells cells);

  Prepared prepare(const Shapes& shapes, const Vector& least) override;
  const std::vector<Penalty>& penalties() const override { return penalties_; }
  const Arrow& gram() const override { return gram_; }
  Vector right(Index response) const override { return transpose_times(weighted_y_.col(response)); }
  double loss(const Vector& beta, Index response) override;
  double total(Index response) const override { return cells_.y.col(response).squaredNorm(); }
  DesignSlopes slopes(const Arrow& inverse, const Vector& beta, Index response,
                      bool settings) override;
  Description describe(const Vector& beta, Index response) override;

 private:
  // The columns of all blocks on one panel.
  struct Sheet {
    const Panel* panel = nullptr;
    Indices columns;  // Among the global ones, and then those of the panel's level.
    Indices starts;   // Where each block's columns begin, and where the last end.
    Matrix values;
    Matrix weighted;  // The panel's Gram matrix times the values, unless that is the identity.

    const Matrix& gram_values() const { return panel->gram.size() == 0 ? values : weighted; }
  };

  struct Held {
    Request request;
    Basis basis;
    Index first = 0;  // As a sheet's columns.
    bool current = false;
  };

  using Panels = std::vector<std::vector<Matrix>>;

  static double product_flops(const std::vector<Sheet>& sheets);
  void lay_out();
  void fill_sheets(std::size_t c);
  void add_own(std::size_t c);
  void add_cross();
  Vector residual(const Vector& beta, Index response) const;  // y - C beta
  Vector weigh(const Vector& u) const;                        // G u
  Matrix transpose_times(const MatrixIn& u) const;            // C' u
  // G C inverse, at the columns of each sheet.
  Panels sensitivities(const Arrow& inverse) const;
  // Calls visit(p, first seen node) for the panels of an earlier carrier that one level sees.
  template <typename Visit>
  void for_seen_panels(std::size_t c, Visit visit) const;

  Cells cells_;
  Matrix weighted_y_;
  std::shared_ptr<const Graph> graph_;
  std::vector<std::vector<Held>> held_;
  std::vector<std::vector<Sheet>> sheets_;
  Indices earlier_;  // For each carrier, the number of a level's columns before its own.
  std::vector<Penalty> penalties_;
  Index settings_ = 0;
  Arrow gram_;
  Matrix across_;  // cross times the columns of the earlier carriers.
  bool assembled_ = false;
};

}  // namespace basisreg

#endif
