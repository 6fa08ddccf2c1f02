#include "design/piecewise.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "linalg/product.h"
#include "linalg/qr.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

using Array = Eigen::ArrayXd;

Array chebyshev_nodes(Index count) {
  constexpr double kPi = 3.141592653589793;
  const auto size = static_cast<double>(count);
  return (Array::LinSpaced(count, 0.5, size - 0.5) * (kPi / size)).cos();
}

// T_0, T_1, ... at some positions, one column each.
Matrix chebyshev_values(const Array& positions, Index count) {
  Matrix out = Matrix::Ones(positions.size(), count);
  out.col(1) = positions;
  for (Index k = 2; k < count; ++k) {
    out.col(k) = 2 * positions * out.col(k - 1).array() - out.col(k - 2).array();
  }
  return out;
}

// From values at the nodes to coefficients.
Matrix make_fit(Index count) {
  Matrix out = chebyshev_values(chebyshev_nodes(count), count).transpose();
  out.row(0) /= 2;
  return out * (2 / static_cast<double>(count));
}

const Matrix& chebyshev_fit(Index count) {
  static const Matrix kFunctions = make_fit(kOrder);
  static const Matrix kProducts = make_fit(kMoments);
  return count == kOrder ? kFunctions : kProducts;
}

// The Lagrange polynomials of `count` nodes at some positions, one column each.
Matrix lagrange_values(const Array& positions, Index count) {
  return product(view(chebyshev_values(positions, count)), view(chebyshev_fit(count)));
}

// Moves the sums of each cell along one input to the nodes of the coarser cell that holds it.
class AxisMap {
 public:
  AxisMap(const Axis& axis, Index factor, Index count) {
    const auto parts = static_cast<double>(factor);
    double last = -1;
    for (Index c = 0; c < axis.cells.size(); ++c) {
      const double joined = std::floor(axis.cells[c] / parts);
      size_ += std::exchange(last, joined) != joined ? 1 : 0;
      target_.push_back(size_ - 1);
      const double slot = axis.cells[c] - joined * parts;
      Matrix& map = by_slot_[slot];
      if (map.size() == 0) {
        const Array positions = (2 * slot + 1 + chebyshev_nodes(count)) / parts - 1;
        map = product(view(lagrange_values(positions, count)).t(), view(chebyshev_fit(count)).t());
      }
      maps_.push_back(&map);
    }
  }

  Index size() const { return size_; }
  Index target(Index cell) const { return target_[cell]; }
  View map(Index cell) const { return view(*maps_[cell]); }

 private:
  std::map<double, Matrix> by_slot_;
  std::vector<const Matrix*> maps_;
  Indices target_;
  Index size_ = 0;
};

// The same for the panels of a mesh, with `count` nodes per input.
class MeshMap {
 public:
  MeshMap(const Joining& joining, Index count) : mesh_(joining.mesh), count_(count) {
    axes_.reserve(mesh_.axes.size());
    for (std::size_t j = 0; j < mesh_.axes.size(); ++j) {
      axes_.emplace_back(mesh_.axes[j], joining.factors[j], count);
    }
  }

  // The number of rows that a number of rows becomes.
  Index joined(Index rows) const {
    rows /= mesh_.cells();
    for (const AxisMap& axis : axes_) rows *= axis.size();
    return rows;
  }

  void apply(const MatrixIn& sums, MatrixOut out) const {
    if (axes_.empty()) {
      out = sums;
      return;
    }
    const Index record = axes_.size() == 1 ? count_ : count_ * count_;
    const Index across = mesh_.axes[0].cells.size();
    for (Index p = 0; p < sums.rows() / record; ++p) {
      const Index level = p / mesh_.cells();
      const Index a = p % across;
      if (axes_.size() == 1) {
        add_product(
            1, axes_[0].map(a), view(sums.middleRows(p * record, record)),
            out.middleRows((level * axes_[0].size() + axes_[0].target(a)) * record, record));
        continue;
      }
      const Index b = p % mesh_.cells() / across;
      const Index to =
          (level * axes_[1].size() + axes_[1].target(b)) * axes_[0].size() + axes_[0].target(a);
      const Matrix own = sums.middleRows(p * record, record);
      const Matrix half =
          product(axes_[0].map(a), {own.data(), count_, count_ * own.cols(), 1, count_});
      for (Index j = 0; j < own.cols(); ++j) {
        Eigen::Map<Matrix> square(&out(to * record, j), count_, count_);
        add_product(1, view(half.middleCols(j * count_, count_)), axes_[1].map(b).t(), square);
      }
    }
  }

  // The same along the columns.
  void apply_across(const MatrixIn& sums, MatrixOut out) const {
    if (axes_.size() != 1) {
      Matrix turned = Matrix::Zero(out.cols(), out.rows());
      apply(Matrix(sums.transpose()), turned);
      out = turned.transpose();
      return;
    }
    for (Index p = 0; p < sums.cols() / count_; ++p) {
      const Index a = p % mesh_.cells();
      const Index to = p / mesh_.cells() * axes_[0].size() + axes_[0].target(a);
      add_product(1, view(sums.middleCols(p * count_, count_)), axes_[0].map(a).t(),
                  out.middleCols(to * count_, count_));
    }
  }

 private:
  const Mesh& mesh_;
  Index count_;
  std::vector<AxisMap> axes_;
};

// The products of all pairs of Lagrange polynomials, at the nodes of the quadrature.
const Matrix& lagrange_pairs() {
  static const Matrix kPairs = [] {
    const Matrix values = lagrange_values(chebyshev_nodes(kMoments), kOrder);
    Matrix pairs(kMoments, kOrder * kOrder);
    for (Index k = 0; k < pairs.cols(); ++k) {
      pairs.col(k) = values.col(k % kOrder).cwiseProduct(values.col(k / kOrder));
    }
    return pairs;
  }();
  return kPairs;
}

}  // namespace

void within_cells(const MatrixIn& map, const MatrixIn& values, MatrixOut out) {
  const Index runs = values.size() / map.cols();
  Eigen::Map<Matrix> flat(out.data(), map.rows(), runs);
  if (map.size() == 1) {
    out = map(0, 0) * values;
    return;
  }
  flat.setZero();
  add_product(1, view(map), {values.data(), map.cols(), runs, 1, map.cols()}, flat);
}

Matrix orthonormal_functions(Matrix values, const VectorIn& mass, MatrixOut out) {
  Array root(values.rows());
  const Index order = root.size() / mass.size();
  for (Index i = 0; i < root.size(); ++i) {
    root[i] = std::sqrt(std::max(mass[i / order], 0.0) / static_cast<double>(order));
  }
  values.array().colwise() *= root;
  const Qr qr = factor_qr(std::move(values));
  root = (root > 0).select(root.inverse(), 0);
  out = qr.thin_q().array().colwise() * root;
  return qr.r();
}

Mesh joined_mesh(const Joining& joining) {
  Mesh out = joining.mesh;
  for (std::size_t j = 0; j < out.axes.size(); ++j) {
    Vector& cells = out.axes[j].cells;
    cells = (cells / static_cast<double>(joining.factors[j])).array().floor();
    cells.conservativeResize(std::unique(cells.data(), cells.data() + cells.size()) - cells.data());
  }
  return out;
}

Matrix own_at_nodes(const MatrixIn& own, const Joining& mesh) {
  const MeshMap moments(mesh, kMoments);
  Matrix out = Matrix::Zero(own.rows(), moments.joined(own.cols()));
  Eigen::Map<Matrix> flat(out.data(), out.size(), 1);
  moments.apply(Eigen::Map<const Matrix>(own.data(), own.size(), 1), flat);
  return out;
}

void cross_at_nodes(const MatrixIn& cross, const std::vector<Joining>& meshes, MatrixOut out) {
  std::vector<MeshMap> maps;
  maps.reserve(meshes.size());
  Index data = cross.cols();
  const auto seen = [&](std::size_t t) {
    return meshes[t].mesh.order() * meshes[t].mesh.seen_panels();
  };
  for (std::size_t s = 0; s < meshes.size(); ++s) {
    maps.emplace_back(meshes[s], kOrder);
    if (s > 0) data -= seen(s - 1);
  }
  out.setZero();
  Index row = 0;
  Index joined_row = 0;
  Index width = data;
  for (std::size_t s = 0; s < meshes.size(); width += seen(s++)) {
    const Index rows = meshes[s].mesh.order() * meshes[s].mesh.panels();
    Matrix half = Matrix::Zero(maps[s].joined(rows), width);
    maps[s].apply(cross.block(row, 0, rows, width), half);
    auto strip = out.middleRows(joined_row, half.rows());
    strip.leftCols(data) = half.leftCols(data);
    for (Index t = 0, from = data, to = data; from < width; from += seen(t++)) {
      const Index joined = maps[t].joined(seen(t));
      maps[t].apply_across(half.middleCols(from, seen(t)), strip.middleCols(to, joined));
      to += joined;
    }
    row += rows;
    joined_row += half.rows();
  }
}

Matrix panel_gram(const VectorIn& own, Index inputs) {
  if (inputs == 0) {
    const auto order = static_cast<Index>(std::lround(std::sqrt(static_cast<double>(own.size()))));
    return Eigen::Map<const Matrix>(own.data(), order, order);
  }
  const View pairs = view(lagrange_pairs());
  const Matrix half =
      product(pairs.t(), {own.data(), kMoments, own.size() / kMoments, 1, kMoments});
  if (inputs == 1) return Eigen::Map<const Matrix>(half.data(), kOrder, kOrder);
  const Matrix both = product(view(half), pairs);
  Matrix out(kOrder * kOrder, kOrder * kOrder);
  for (Index k = 0; k < both.cols(); ++k) {
    out.block(k % kOrder * kOrder, k / kOrder * kOrder, kOrder, kOrder) =
        Eigen::Map<const Matrix>(both.col(k).data(), kOrder, kOrder);
  }
  return out;
}

Vector chebyshev_coefficients(const VectorIn& values, Index inputs) {
  if (inputs == 0) return values;
  Vector out(values.size());
  within_cells(chebyshev_fit(kOrder), values, out);
  for (Index first = 0; inputs == 2 && first < out.size(); first += kOrder * kOrder) {
    Eigen::Map<Matrix> square(&out[first], kOrder, kOrder);
    square = product(view(square), view(chebyshev_fit(kOrder)).t());
  }
  return out;
}

}  // namespace basisreg
