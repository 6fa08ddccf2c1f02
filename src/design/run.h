// The raw functions at one run of rows, and their products with vectors and with arrows. Tables
// have a row for each of the run's, and a column for each predictor or pair of them.
#ifndef BASISREG_DESIGN_RUN_H
#define BASISREG_DESIGN_RUN_H

#include <vector>

#include "design/rows.h"
#include "likelihood/coupling.h"
#include "linalg/arrow.h"
#include "linalg/simd.h"

namespace basisreg {

class Run {
 public:
  // A run with no functions yet.
  Run(const Rows& rows, const Layout& layout, Index run);

  const Indices& rows() const { return rows_[0]; }
  Index size() const { return static_cast<Index>(rows_[0].size()); }

  // Adds a block's functions; or for a prior, others in their place, by run.
  void add(const RowBlock& block, const std::vector<Matrix>* values = nullptr);
  // Call this after the last block, if products with arrows are wanted.
  void finish();

  Matrix times(const VectorIn& b) const;
  // For row i, adds to `out` a multiple of the `factors` times its functions in one predictor.
  void add_image(Index i, Index predictor, double multiple, const MatrixIn& factors,
                 double* out) const;
  void add_transposed(const MatrixIn& table, double* out) const;
  // Writes the rows' functions, unless `to` is too narrow. Gives their number in each row.
  Index write(SparseRows& to) const;
  // Adds X'WX, but for the transposes that Arrow::symmetrise() adds.
  void add_gram(const MatrixIn& weights, double* arrow) const;
  // The sheets times an arrow, which covariances() needs.
  std::vector<Matrix> sheet_images(const double* arrow) const;
  // For each row, its functions times an arrow times those that it has in the `whole` run.
  Matrix covariances(const Run& whole, const std::vector<Matrix>& images,
                     const double* arrow) const;
  // Is the run one sheet? Its variances then keep more digits when found from a root of the arrow.
  bool is_sheet() const { return !sparse_ && predictors_ == 1; }
  Matrix root_variances(const MatrixIn& root) const;
  // The weighted inner product with another run of the same functions, in one predictor.
  double inner_product(const Run& other, Index predictor, const VectorIn& weights) const;

 private:
  // Global functions that all the rows meet.
  struct Sheet {
    Indices columns;
    Matrix values;
  };

  // For each row, the values of some functions that lie side by side.
  struct Strip {
    Index predictor;
    bool dense;              // Is it a copy of part of a sheet?
    std::vector<int> first;  // Among the global functions, or those of its node.
    std::vector<int> node;   // Empty for global functions.
    Matrix values;           // A column for each row.

    Strips strips() const { return {values.data(), first.data(), values.rows()}; }
    bool suits_kernels() const { return node.empty() && values.rows() % 4 == 0; }
  };

  // A column of the data at the rows of one lag. It is copied to `room` unless they lie together.
  const double* gather(const double* column, Index lag, Vector& room) const;
  Matrix given_columns(const RowBlock& block, Index lag) const;
  void add_splines(const RowBlock& block, Index lag, Strip strip);
  void add_cells(const RowBlock& block, Index lag, Strip strip);
  void add_columns(const RowBlock& block, const Indices& columns, Matrix values, Strip strip);
  Index place(const Strip& strip, Index i) const {
    return strip.first[i] + (strip.node.empty() ? 0 : layout_->first[strip.node[i]]);
  }
  // Calls visit(row, tile) with where each row's products of two strips lie in an arrow.
  template <typename Visit>
  void for_tiles(const Strip& a, const Strip& b, const Visit& visit) const;
  // The sheets as strips.
  std::vector<Strip> cut_sheets() const;

  const Rows* data_;
  const Layout* layout_;
  Index run_;
  Index predictors_;
  std::vector<Indices> rows_;  // By lag.
  std::vector<Sheet> sheets_;  // By predictor.
  std::vector<Strip> strips_;
  bool sparse_ = false;  // Does the design have any strips?
};

}  // namespace basisreg

#endif
