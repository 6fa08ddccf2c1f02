// The one-pass path: sums of Chebyshev polynomials within cells of each input.
//
// Within a cell no wider than the basis, a basis function is a polynomial of degree kOrder - 1 to
// about 1e-12. These sums therefore give the inner products of any such functions, with each other
// and with other columns, and they add up over rows.
#ifndef BASISREG_DESIGN_CELLS_H
#define BASISREG_DESIGN_CELLS_H

#include <utility>
#include <vector>

#include "design/columns.h"
#include "engine/spectrum.h"
#include "linalg/types.h"

namespace basisreg {

// Cell c covers origin + (cells[c] + [0, 1]) / scale. Only occupied cells are listed.
struct Axis {
  const double* x;
  double origin;
  double scale;
  Vector cells;
};

// Functions that are zero outside one panel: a cell of one input or two, within one level. Panels
// run over the first input, then the second, then the levels. With no input, the functions of a
// level's panel are `columns`.
struct Mesh {
  std::vector<Axis> axes;
  Columns columns{};
  const int* level = nullptr;  // From 1.
  Index levels = 1;
  bool local = false;  // Are these the levels that the solver eliminates?

  Index order() const;    // The functions in a panel,
  Index moments() const;  // and the sums that give their products.
  Index cells() const;
  Index panels() const { return cells() * levels; }
  // A level sees all panels of a global mesh, and its own of a local one.
  Index seen_panels() const { return local ? cells() : panels(); }
};

// The sums of a pass. Local meshes come last.
//
// Returns each mesh's own sums, a column per panel: those of w T_k, or the Gram matrix of its
// columns. `cross` gets a row per function of each mesh. Its columns are the data's, and then the
// functions seen of each mesh but the last. Only the blocks of a mesh with earlier ones are filled.
std::vector<Matrix> cell_sums(const std::vector<Mesh>& meshes, const Columns& data,
                              MatrixOut cross);
std::pair<Index, Index> cross_size(const std::vector<Mesh>& meshes, Index columns);

// out = the piecewise polynomials whose Chebyshev coefficients are the columns of `coefficients`.
void evaluate_piecewise(const Mesh& mesh, const MatrixIn& coefficients, MatrixOut out);

// Residuals are the data times the first of `coefficients`, plus the functions of each mesh times
// the others. Returns the sum of squares of the weighted residuals, then their sums in each probe.
// A probe's curve is that of a mesh or, with no mesh, a column of the data.
Vector bin_residuals(const std::vector<Mesh>& meshes, const Columns& data,
                     const VectorIn& coefficients, const std::vector<Probe>& probes);

}  // namespace basisreg

#endif
