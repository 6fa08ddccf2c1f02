// Functions that are polynomials within cells, held by their values at Chebyshev nodes.
#ifndef BASISREG_DESIGN_PIECEWISE_H
#define BASISREG_DESIGN_PIECEWISE_H

#include <vector>

#include "design/cells.h"
#include "linalg/types.h"

namespace basisreg {

// Applies `map` to each run of as many rows of `values` as it has columns. Neither `values` nor
// `out` may have gaps between its columns.
void within_cells(const MatrixIn& map, const MatrixIn& values, MatrixOut out);

// Finds functions that are orthonormal at the nodes, each node weighted by the mass of its cell,
// with values = functions * r. Returns r, and writes the functions to `out`.
Matrix orthonormal_functions(Matrix values, const VectorIn& mass, MatrixOut out);

// A mesh, and how many of its cells along each input make one cell of a coarser mesh.
struct Joining {
  Mesh mesh;
  Indices factors;
};

// A mesh's own sums over its coarser one, as quadrature weights at kMoments nodes per input.
Matrix own_at_nodes(const MatrixIn& own, const Joining& mesh);

// Likewise the cross sums, as those of the Lagrange polynomials of kOrder nodes. `out` has the size
// that the coarser meshes give.
void cross_at_nodes(const MatrixIn& cross, const std::vector<Joining>& meshes, MatrixOut out);
Mesh joined_mesh(const Joining& joining);

// The Gram matrix of a panel's Lagrange polynomials, from its column of own_at_nodes().
Matrix panel_gram(const VectorIn& own, Index inputs);

// The Chebyshev coefficients of the functions with these values at the nodes of each panel.
Vector chebyshev_coefficients(const VectorIn& values, Index inputs);

}  // namespace basisreg

#endif
