#include "design/cells.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// The rows of one large tile are added this many at a time, as a product of matrices.
constexpr Index kBatch = 24;

void locate(const Axis& axis, Index first, Index rows, int* cell, double* position) {
  const Index count = axis.cells.size();
  const double* cells = axis.cells.data();
  const double* x = axis.x + first;
  const double last = cells[count - 1];
  if (last == static_cast<double>(count - 1)) {  // No cell is missing.
    kernels().locate(rows, x, axis.origin, axis.scale, last, cell, position);
    return;
  }
  for (Index i = 0; i < rows; ++i) {
    const double along = (x[i] - axis.origin) * axis.scale;
    Index low = 0;
    for (Index left = count; left > 1; left -= left / 2) {
      low += cells[low + left / 2] <= along ? left / 2 : 0;
    }
    cell[i] = static_cast<int>(low);
    position[i] = 2 * (along - cells[low]) - 1;
  }
}

// The places of a block of rows in a mesh.
class Places {
 public:
  // With `seen`, panels are numbered as each row's level sees them.
  Places(const Mesh& mesh, Index first, Index rows, bool seen = false)
      : mesh_(mesh), first_(first), rows_(rows) {
    if (mesh.axes.empty()) std::fill(panel_, panel_ + rows, 0);
    if (!mesh.axes.empty()) locate(mesh.axes[0], first, rows, panel_, across_);
    if (mesh.axes.size() == 2) {
      int cell[kBlock];
      locate(mesh.axes[1], first, rows, cell, along_);
      const auto step = static_cast<int>(mesh.axes[0].cells.size());
      for (Index i = 0; i < rows; ++i) panel_[i] += step * cell[i];
    }
    if (mesh.level != nullptr && !(seen && mesh.local)) {
      const auto step = static_cast<int>(mesh.cells());
      for (Index i = 0; i < rows; ++i) panel_[i] += step * (mesh.level[first + i] - 1);
    }
  }

  bool is_indicator() const {
    return mesh_.axes.empty() && mesh_.order() == 1 && mesh_.columns.columns[0].data == nullptr;
  }
  Located located() const { return {panel_, across_, along_}; }
  Index panel(Index i) const { return panel_[i]; }

  // The functions of each row's panel, one column per row.
  Matrix values() const {
    Matrix out(mesh_.order(), rows_);
    if (mesh_.axes.empty()) {
      Matrix block(rows_, mesh_.order());
      mesh_.columns.gather(first_, block);
      out = block.transpose();
    } else {
      write_values(rows_, located(), out.data());
    }
    return out;
  }

  struct Batch {
    double across[kBatch];
    double along[kBatch];
  };

  // The positions of some of the rows, in a mesh that has inputs,
  Batch pick(const int* rows, Index count) const {
    Batch out{};
    for (Index k = 0; k < count; ++k) out.across[k] = across_[rows[k]];
    for (Index k = 0; k < count && mesh_.axes.size() == 2; ++k) out.along[k] = along_[rows[k]];
    return out;
  }

  // and their functions.
  void values(const int* rows, Index count, double* out) const {
    const Batch batch = pick(rows, count);
    write_values(count, {nullptr, batch.across, batch.along}, out);
  }

  void add_function(const double* coefficients, double* out) const {
    if (!mesh_.axes.empty()) {
      (mesh_.axes.size() == 1 ? kernels().piecewise : kernels().piecewise_surface)(
          rows_, located(), coefficients, out);
      return;
    }
    if (is_indicator()) {
      for (Index i = 0; i < rows_; ++i) out[i] += coefficients[panel_[i]];
      return;
    }
    const Matrix functions = values();
    for (Index i = 0; i < rows_; ++i) {
      out[i] += functions.col(i).dot(
          Eigen::Map<const Vector>(coefficients + panel_[i] * functions.rows(), functions.rows()));
    }
  }

 private:
  void write_values(Index count, Located at, double* out) const {
    (mesh_.axes.size() == 1 ? kernels().line_values : kernels().surface_values)(count, at, out);
  }

  const Mesh& mesh_;
  Index first_;
  Index rows_;
  int panel_[kBlock];
  double across_[kBlock];
  double along_[kBlock];
};

// table += factor * u v'
void add_outer(double factor, const VectorIn& u, const VectorIn& v, double* table) {
  const auto axpy = kernels().axpy;
  for (Index j = 0; j < v.size(); ++j)
    axpy(u.size(), factor * v[j], u.data(), table + j * u.size());
}

// Calls add(tile, rows, count) for batches of a block's rows that lie in one tile.
template <typename TileOf, typename Add>
void for_batches(Index rows, Index tiles, TileOf tile_of, Add add) {
  std::vector<int> ends(tiles + 1, 0);
  for (Index i = 0; i < rows; ++i) ++ends[tile_of(i) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<int> order(rows);
  for (Index i = 0; i < rows; ++i) order[ends[tile_of(i)]++] = static_cast<int>(i);
  for (Index first = 0, count = 0; first < rows; first += count) {
    const Index tile = tile_of(order[first]);
    count = std::min(kBatch, ends[tile] - first);
    add(tile, &order[first], count);
  }
}

// As Kernels::line_moments, for the products T_j T_k along two inputs.
void surface_moments(const Places& places, Index rows, Index panels, Weighted block, double* sums) {
  const Kernels& simd = kernels();
  const Index record = kMoments * kMoments + kOrder * kOrder * block.count;
  const auto add = [&](Index panel, const int* own, Index count) {
    const Places::Batch batch = places.pick(own, count);
    Eigen::Matrix<double, kMoments, kBatch> across;
    Eigen::Matrix<double, kMoments, kBatch> along;
    Eigen::Matrix<double, kMoments, kBatch> scaled;
    simd.moment_values(count, batch.across, across.data());
    simd.moment_values(count, batch.along, along.data());
    double* to = sums + record * panel;
    const auto multiply = [&](Index size) {
      simd.multiply(size, size, count, 1, {scaled.data(), 1, kMoments}, {along.data(), kMoments, 1},
                    to, size);
      to += size * size;
    };
    for (Index k = 0; k < count; ++k) scaled.col(k) = block.weights[own[k]] * across.col(k);
    multiply(kMoments);
    for (Index j = 0; j < block.count; ++j) {
      const double* column = block.columns + j * block.stride;
      for (Index k = 0; k < count; ++k)
        scaled.col(k).head<kOrder>() = column[own[k]] * across.col(k).head<kOrder>();
      multiply(kOrder);
    }
  };
  for_batches(
      rows, panels, [&](Index i) { return places.panel(i); }, add);
}

// Returns a mesh's own sums, and writes those with the data.
Matrix own_sums(const Mesh& mesh, const Columns& data, MatrixOut with_data) {
  const Index order = mesh.order();
  const Index record = mesh.moments() + order * data.count();
  const auto add = [&](Index first, Index rows, Weighted block, double* sums) {
    const Places places(mesh, first, rows);
    if (mesh.axes.size() == 1) return kernels().line_moments(rows, places.located(), block, sums);
    if (mesh.axes.size() == 2) return surface_moments(places, rows, mesh.panels(), block, sums);
    if (places.is_indicator()) {
      for (Index i = 0; i < rows; ++i) {
        double* own = sums + record * places.panel(i);
        own[0] += block.weights[i];
        for (Index j = 0; j < block.count; ++j) own[1 + j] += block.columns[i + j * block.stride];
      }
      return;
    }
    const Matrix values = places.values();
    for (Index i = 0; i < rows; ++i) {
      double* own = sums + record * places.panel(i);
      add_outer(block.weights[i], values.col(i), values.col(i), own);
      for (Index j = 0; j < block.count; ++j) {
        Eigen::Map<Vector>(own + order * (order + j), order) +=
            block.columns[i + j * block.stride] * values.col(i);
      }
    }
  };
  const Vector table =
      sum_rows(data, record * mesh.panels(), 4.0 * static_cast<double>(record), add);
  const Eigen::Map<const Matrix> records(table.data(), record, mesh.panels());
  for (Index p = 0; p < mesh.panels(); ++p) {
    with_data.middleRows(p * order, order) =
        Eigen::Map<const Matrix>(records.col(p).data() + mesh.moments(), order, data.count());
  }
  return records.topRows(mesh.moments());
}

void pair_sums(const Mesh& later, const Mesh& earlier, const Columns& data, MatrixOut out) {
  const Index height = later.order();
  const Index width = earlier.order();
  const Index down = later.panels();
  // The longer side of a tile is the one that lies together in memory.
  const bool turned = width > height;
  const auto add = [&](Index first, Index rows, Weighted block, double* sums) {
    const Places a(later, first, rows);
    const Places b(earlier, first, rows, true);
    if (later.axes.size() == 1 && earlier.axes.size() == 1) {
      kernels().pair_moments(rows, a.located(), b.located(), down, block.weights, sums);
      return;
    }
    if (!later.axes.empty() && !earlier.axes.empty()) {
      Matrix u(std::max(height, width), kBatch);
      Matrix v(std::min(height, width), kBatch);
      const auto tile_of = [&](Index i) { return a.panel(i) + down * b.panel(i); };
      for_batches(rows, down * earlier.seen_panels(), tile_of,
                  [&](Index tile, const int* own, Index count) {
                    (turned ? b : a).values(own, count, u.data());
                    (turned ? a : b).values(own, count, v.data());
                    for (Index k = 0; k < count; ++k) v.col(k) *= block.weights[own[k]];
                    kernels().multiply(u.rows(), v.rows(), count, 1, {u.data(), 1, u.rows()},
                                       {v.data(), v.rows(), 1}, sums + height * width * tile,
                                       u.rows());
                  });
      return;
    }
    if (a.is_indicator() && b.is_indicator()) {
      for (Index i = 0; i < rows; ++i) sums[a.panel(i) + down * b.panel(i)] += block.weights[i];
      return;
    }
    const Matrix u = (turned ? b : a).values();
    const Matrix v = (turned ? a : b).values();
    for (Index i = 0; i < rows; ++i) {
      add_outer(block.weights[i], u.col(i), v.col(i),
                sums + height * width * (a.panel(i) + down * b.panel(i)));
    }
  };
  const Vector table = sum_rows({{}, data.weights, data.rows, {}}, out.size(),
                                4.0 * static_cast<double>(height * width), add);
  if (height * width == 1) {
    out = Eigen::Map<const Matrix>(table.data(), out.rows(), out.cols());
    return;
  }
  for (Index tile = 0; tile < down * earlier.seen_panels(); ++tile) {
    const double* from = table.data() + tile * height * width;
    auto to = out.block(tile % down * height, tile / down * width, height, width);
    if (turned) {
      to = Eigen::Map<const Matrix>(from, width, height).transpose();
    } else {
      to = Eigen::Map<const Matrix>(from, height, width);
    }
  }
}

}  // namespace

Index Mesh::order() const {
  return axes.empty() ? columns.count() : axes.size() == 1 ? kOrder : kOrder * kOrder;
}

Index Mesh::moments() const {
  return axes.empty() ? order() * order() : axes.size() == 1 ? kMoments : kMoments * kMoments;
}

Index Mesh::cells() const {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.cells.size();
  return count;
}

std::pair<Index, Index> cross_size(const std::vector<Mesh>& meshes, Index columns) {
  Index rows = 0;
  for (std::size_t s = 0; s < meshes.size(); ++s) {
    rows += meshes[s].order() * meshes[s].panels();
    if (s > 0) columns += meshes[s - 1].order() * meshes[s - 1].seen_panels();
  }
  return {rows, columns};
}

std::vector<Matrix> cell_sums(const std::vector<Mesh>& meshes, const Columns& data,
                              MatrixOut cross) {
  Indices rows{0};
  Indices columns{data.count()};
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t s = 0; s < meshes.size(); ++s) {
    rows.push_back(rows.back() + meshes[s].order() * meshes[s].panels());
    columns.push_back(columns.back() + meshes[s].order() * meshes[s].seen_panels());
    for (std::size_t t = 0; t <= s; ++t) pairs.emplace_back(s, t);
  }
  std::vector<Matrix> own(meshes.size());
  cross.setZero();
  const auto sum = [&](Index k) {
    const auto [s, t] = pairs[k];
    auto strip = cross.middleRows(rows[s], rows[s + 1] - rows[s]);
    if (s == t) {
      own[s] = own_sums(meshes[s], data, strip.leftCols(data.count()));
    } else {
      pair_sums(meshes[s], meshes[t], data,
                strip.middleCols(columns[t], columns[t + 1] - columns[t]));
    }
  };
  // With many pairs the threads share those, and with few they share the rows of each.
  constexpr Index kManyPairs = 15;
  const auto count = static_cast<Index>(pairs.size());
  if (count >= kManyPairs) {
    parallel_for(count, 4.0 * kOrder * kOrder * static_cast<double>(data.rows), sum);
  } else {
    for (Index k = 0; k < count; ++k) sum(k);
  }
  return own;
}

void evaluate_piecewise(const Mesh& mesh, const MatrixIn& coefficients, MatrixOut out) {
  constexpr Index kStripe = 32 * kBlock;
  parallel_for(count_blocks(out.rows(), kStripe), 100.0 * kStripe, [&](Index stripe) {
    const Index last = std::min(out.rows(), (stripe + 1) * kStripe);
    for (Index first = stripe * kStripe; first < last; first += kBlock) {
      const Index rows = std::min(kBlock, last - first);
      const Places places(mesh, first, rows);
      out.middleRows(first, rows).setZero();
      for (Index j = 0; j < out.cols(); ++j) {
        places.add_function(coefficients.col(j).data(), &out(first, j));
      }
    }
  });
}

Vector bin_residuals(const std::vector<Mesh>& meshes, const Columns& data,
                     const VectorIn& coefficients, const std::vector<Probe>& probes) {
  Index size = 1;
  for (const Probe& probe : probes) size += probe.size();
  const auto add = [&](Index first, Index rows, Weighted block, double* sums) {
    Vector residuals = Vector::Zero(rows);
    Matrix functions = Matrix::Zero(rows, static_cast<Index>(meshes.size()));
    const double* own = coefficients.data() + data.count();
    for (Index m = 0; m < functions.cols(); ++m) {
      Places(meshes[m], first, rows).add_function(own, &functions(0, m));
      own += meshes[m].order() * meshes[m].panels();
      if (data.weights != nullptr) {
        functions.col(m).array() *= Eigen::Map<const Eigen::ArrayXd>(block.weights, rows);
      }
      residuals += functions.col(m);
    }
    for (Index j = 0; j < block.count; ++j) {
      kernels().axpy(rows, coefficients[j], block.columns + j * block.stride, residuals.data());
    }
    *sums++ += residuals.squaredNorm();
    for (const Probe& probe : probes) {
      const double* part = probe.curve < 0  ? nullptr
                           : meshes.empty() ? block.columns + probe.curve * block.stride
                                            : &functions(0, probe.curve);
      probe.add(first, rows, block.weights, residuals.data(), part, sums);
      sums += probe.size();
    }
  };
  return sum_rows(data, size, 100.0 * static_cast<double>(meshes.size() + probes.size()), add);
}

}  // namespace basisreg
