#include "linalg/supernodal.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// Up to this many columns, a root of the tree is solved with. Its inverse would keep fewer digits.
constexpr Index kSolvedWidth = 128;

// From this many columns on, a solve gathers the rows of a supernode for the vector kernels.
constexpr Index kWideSupernode = 4;

// Long loops over supernodes let the host interrupt after so many.
constexpr Index kPolledSupernodes = 1024;

Eigen::Map<Matrix> panel_of(const Supernodes& shape, double* values, Index s) {
  return {values + shape.offsets[s], shape.height(s), shape.width(s)};
}

Eigen::Map<const Matrix> panel_of(const Supernodes& shape, const double* values, Index s) {
  return {values + shape.offsets[s], shape.height(s), shape.width(s)};
}

// Sorted rows that one supernode holds form a square in it and later ones. Calls visit(j, start)
// for each column j of that, whose entry in row i >= j is at start + places[i] among the values.
template <typename Visit>
void for_square(const Supernodes& shape, const Index* rows, Index count, Indices& places,
                const Visit& visit) {
  places.resize(count);
  for (Index j = 0; j < count;) {
    const Index target = shape.owner[rows[j]];
    const Index first = shape.first[target];
    Index last = j;
    for (; last < count && rows[last] < shape.first[target + 1]; ++last) {
      places[last] = rows[last] - first;
    }
    const Index* top = shape.rows.data() + shape.starts[target];
    const Index* found = shape.below(target);
    for (Index i = last; i < count; ++i, ++found) {
      if (*found != rows[i]) found = std::lower_bound(found, top + shape.height(target), rows[i]);
      places[i] = found - top;
    }
    for (; j < last; ++j)
      visit(j, shape.offsets[target] + (rows[j] - first) * shape.height(target));
  }
}

template <typename Visit>
void for_square_below(const Supernodes& shape, Index s, Indices& places, const Visit& visit) {
  for_square(shape, shape.below(s), shape.height(s) - shape.width(s), places, visit);
}

// A random intercept has a supernode of one column for each level, too small for dense kernels.
bool eliminate_column(const Supernodes& shape, Index s, double* values, Indices& places) {
  double* column = values + shape.offsets[s];
  if (!(column[0] > 0)) return false;
  const Index count = shape.height(s) - 1;
  column[0] = std::sqrt(column[0]);
  double* below = column + 1;
  for (Index i = 0; i < count; ++i) below[i] /= column[0];
  for_square_below(shape, s, places, [&](Index j, Index start) {
    for (Index i = j; i < count; ++i) values[start + places[i]] -= below[i] * below[j];
  });
  return true;
}

bool eliminate_panel(const Supernodes& shape, Index s, double* values, Indices& places,
                     Matrix& update) {
  auto panel = panel_of(shape, values, s);
  const Index count = panel.rows() - panel.cols();
  if (!cholesky(panel.topRows(panel.cols()))) return false;
  solve_right(view(panel.topRows(panel.cols())).t(), panel.bottomRows(count));
  update.setZero(count, count);
  const View below = view(panel.bottomRows(count));
  add_product(1, below, below.t(), update, kLowerResult);
  for_square_below(shape, s, places, [&](Index j, Index start) {
    for (Index i = j; i < count; ++i) values[start + places[i]] -= update(i, j);
  });
  return true;
}

void invert_column(const Supernodes& shape, Index s, const double* factor, double* inverse,
                   Indices& places) {
  const double* column = factor + shape.offsets[s];
  const double* below = column + 1;
  double* out = inverse + shape.offsets[s] + 1;
  const Index count = shape.height(s) - 1;
  for_square_below(shape, s, places, [&](Index j, Index start) {
    double sum = inverse[start + places[j]] * below[j];
    for (Index i = j + 1; i < count; ++i) {
      sum += inverse[start + places[i]] * below[i];
      out[i] += inverse[start + places[i]] * below[j];
    }
    out[j] += sum;
  });
  double own = 1;
  for (Index i = 0; i < count; ++i) {
    own += out[i] * below[i];
    out[i] /= -column[0];
  }
  out[-1] = own / (column[0] * column[0]);
}

void invert_panel(const Supernodes& shape, Index s, const double* factor, double* inverse,
                  Indices& places, Matrix& square) {
  const auto panel = panel_of(shape, factor, s);
  auto out = panel_of(shape, inverse, s);
  const Index width = panel.cols();
  const Index count = panel.rows() - width;
  const Matrix root = invert_upper(view(panel.topRows(width)).t());
  outer_gram(view(root), out.topRows(width), kUpperLeft);
  if (count == 0) return;
  square.resize(count, count);
  for_square_below(shape, s, places, [&](Index j, Index start) {
    for (Index i = j; i < count; ++i) square(j, i) = square(i, j) = inverse[start + places[i]];
  });
  const Matrix slopes = product(view(panel.bottomRows(count)), view(root).t());
  add_product(-1, view(square), view(slopes), out.bottomRows(count));
  add_product(-1, view(slopes).t(), view(out.bottomRows(count)), out.topRows(width));
}

// The transpose of some columns.
Matrix gather_rows(const MatrixIn& b, const Index* columns, Index count) {
  Matrix out(count, b.rows());
  for (Index i = 0; i < count; ++i) out.row(i) = b.col(columns[i]);
  return out;
}

// One row of a sparse matrix at a time.
struct SparseRow {
  Vector values;    // By column.
  Indices columns;  // Sorted: all that may not be 0.
  Indices room;
  Vector gathered;  // The values of some columns.
};

// Takes the first supernode out of a row by a forward solve, and gives the squares that it had.
double eliminate_first(const Supernodes& shape, const double* factor, SparseRow& row) {
  const Index s = shape.owner[row.columns[0]];
  const auto panel = panel_of(shape, factor, s);
  const Index count = panel.rows() - panel.cols();
  auto left = row.gathered.head(panel.rows());
  left << row.values.segment(shape.first[s], panel.cols()), Vector::Zero(count);
  row.values.segment(shape.first[s], panel.cols()).setZero();
  for (Index j = row.columns[0] - shape.first[s]; j < panel.cols(); ++j) {
    left[j] /= panel(j, j);
    kernels().axpy(panel.rows() - j - 1, -left[j], panel.col(j).data() + j + 1,
                   left.data() + j + 1);
  }
  const Index* below = shape.below(s);
  for (Index i = 0; i < count; ++i) row.values[below[i]] += left[panel.cols() + i];
  row.room.clear();
  std::set_union(std::lower_bound(row.columns.begin(), row.columns.end(), shape.first[s + 1]),
                 row.columns.end(), below, below + count, std::back_inserter(row.room));
  row.columns.swap(row.room);
  return left.head(panel.cols()).squaredNorm();
}

// Does the selected inverse hold all pairs of a row's columns, and cost less than a solve?
bool is_selected(const Supernodes& shape, const Indices& columns) {
  const Index s = shape.owner[columns[0]];
  return shape.height(s) > std::min(shape.width(s), kSolvedWidth) &&
         std::all_of(columns.rbegin(), columns.rend(),
                     [&](Index column) { return shape.find(column, columns[0]) >= 0; });
}

// The square of such a row in the inverse. It is left empty.
double selected_square(const Supernodes& shape, const Vector& inverse, SparseRow& row) {
  const auto count = static_cast<Index>(row.columns.size());
  Vector& values = row.gathered;
  for (Index i = 0; i < count; ++i) values[i] = std::exchange(row.values[row.columns[i]], 0);
  double sum = 0;
  for_square(shape, row.columns.data(), count, row.room, [&](Index j, Index start) {
    double own = inverse[start + row.room[j]] * values[j] / 2;
    for (Index i = j + 1; i < count; ++i) own += inverse[start + row.room[i]] * values[i];
    sum += 2 * own * values[j];
  });
  row.columns.clear();
  return sum;
}

}  // namespace

bool factor_supernodes(const Supernodes& shape, double* values) {
  Indices places;
  Matrix update;
  for (Index s = 0; s < shape.count(); ++s) {
    if ((s + 1) % kPolledSupernodes == 0) poll();
    const bool positive = shape.width(s) == 1 ? eliminate_column(shape, s, values, places)
                                              : eliminate_panel(shape, s, values, places, update);
    if (!positive) return false;
  }
  return true;
}

void solve_forward(const Supernodes& shape, const double* factor, MatrixOut b) {
  for (Index s = 0; s < shape.count(); ++s) {
    const auto panel = panel_of(shape, factor, s);
    const Index* rows = shape.rows.data() + shape.starts[s];
    if (panel.cols() >= kWideSupernode) {
      Matrix own = gather_rows(b, rows, panel.rows());
      for (Index j = 0; j < panel.cols(); ++j) {
        for (Index k = 0; k < b.rows(); ++k) {
          own(j, k) /= panel(j, j);
          kernels().axpy(panel.rows() - j - 1, -own(j, k), panel.col(j).data() + j + 1,
                         &own(j, k) + 1);
        }
      }
      for (Index i = 0; i < panel.rows(); ++i) b.col(rows[i]) = own.row(i);
      continue;
    }
    for (Index j = 0; j < panel.cols(); ++j) {
      auto solved = b.col(rows[j]);
      solved /= panel(j, j);
      for (Index i = j + 1; i < panel.rows(); ++i) b.col(rows[i]) -= panel(i, j) * solved;
    }
  }
}

void solve_backward(const Supernodes& shape, const double* factor, MatrixOut b) {
  for (Index s = shape.count() - 1; s >= 0; --s) {
    const auto panel = panel_of(shape, factor, s);
    const Index* rows = shape.rows.data() + shape.starts[s];
    if (panel.cols() >= kWideSupernode) {
      Matrix own = gather_rows(b, rows, panel.rows());
      for (Index j = panel.cols() - 1; j >= 0; --j) {
        for (Index k = 0; k < b.rows(); ++k) {
          own(j, k) -=
              kernels().dot(panel.rows() - j - 1, panel.col(j).data() + j + 1, &own(j, k) + 1);
          b(k, rows[j]) = own(j, k) /= panel(j, j);
        }
      }
      continue;
    }
    for (Index j = panel.cols() - 1; j >= 0; --j) {
      auto solved = b.col(rows[j]);
      for (Index i = j + 1; i < panel.rows(); ++i) solved -= panel(i, j) * b.col(rows[i]);
      solved /= panel(j, j);
    }
  }
}

Vector selected_inverse(const Supernodes& shape, const double* factor) {
  Vector inverse = Vector::Zero(shape.entries());
  Indices places;
  Matrix square;
  for (Index s = shape.count() - 1; s >= 0; --s) {
    if ((s + 1) % kPolledSupernodes == 0) poll();
    if (shape.width(s) == 1) {
      invert_column(shape, s, factor, inverse.data(), places);
    } else {
      invert_panel(shape, s, factor, inverse.data(), places, square);
    }
  }
  return inverse;
}

Vector inverse_squares(const Supernodes& shape, const double* factor, Triplets z, Index rows) {
  Indices ends(rows + 1, 0);
  for (Index k = 0; k < z.count; ++k) ++ends[z.row[k]];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Indices sorted(z.count);
  for (Index k = 0; k < z.count; ++k) sorted[ends[z.row[k] - 1]++] = k;

  Vector out = Vector::Zero(rows);
  Vector inverse;
  SparseRow row{Vector::Zero(shape.size()), {}, {}, Vector(shape.size())};
  Indices& columns = row.columns;
  for (Index i = 0, next = 0; i < rows; ++i) {
    if ((i + 1) % kPolledSupernodes == 0) poll();
    for (; next < ends[i]; ++next) {
      const Index k = sorted[next];
      if (z.column[k] == 0 || z.value[k] == 0) continue;
      columns.push_back(z.column[k] - 1);
      row.values[columns.back()] += z.value[k];
    }
    std::sort(columns.begin(), columns.end());
    columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    while (!columns.empty() && !is_selected(shape, columns)) {
      out[i] += eliminate_first(shape, factor, row);
    }
    if (!columns.empty() && inverse.size() == 0) inverse = selected_inverse(shape, factor);
    out[i] += selected_square(shape, inverse, row);
  }
  return out;
}

}  // namespace basisreg
