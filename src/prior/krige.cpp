#include "prior/krige.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/runtime.h"
#include "prior/tree.h"

namespace basisreg {
namespace {

// The nearest sites are this share of a neighbourhood. The rest are shared among coarser levels of
// the tree, each this many times sparser than the last.
constexpr double kNearShare = 0.5;
constexpr Index kThinning = 4;

// A tile is halved until its nearest sites reach this share of its length beyond it.
constexpr double kTileMargin = 0.5;

// Sites closer than 2^-50 of their range cannot be parted.
constexpr Index kMostHalvings = 50 * kMostInputs;

// A tile's points are solved for in groups of this many, which bounds the memory.
constexpr Index kPointsPerSolve = 512;

struct Tile {
  Box box;
  Indices points;
  // These are kept only for a covariance.
  double reach = 0;  // The distance to the last of the nearest sites.
  Indices sites;     // Sorted.
  Matrix errors;     // Each point's error, as a combination of the sites and then the points.
};

Index near_count(Index size) { return static_cast<Index>(kNearShare * static_cast<double>(size)); }

void cut_tiles(const Tree& tree, const MatrixIn& points, Index size, Tile tile, Index halvings,
               std::vector<Tile>& tiles) {
  if (tile.points.empty()) return;
  const Index axis = tile.box.longest();
  const double length = tile.box.high[axis] - tile.box.low[axis];
  Box wider = tile.box;
  for (Index a = 0; a < kMostInputs; ++a) {
    wider.low[a] -= kTileMargin * length;
    wider.high[a] += kTileMargin * length;
  }
  const Index near = near_count(size);
  if (tree.size() <= size || halvings == kMostHalvings || tree.count_within(wider, near) <= near) {
    tiles.push_back(std::move(tile));
    return;
  }
  Tile halves[2];
  halves[0].box = halves[1].box = tile.box;
  const double middle = tile.box.low[axis] + length / 2;
  halves[0].box.high[axis] = halves[1].box.low[axis] = middle;
  for (const Index i : tile.points) halves[points(i, axis) < middle ? 0 : 1].points.push_back(i);
  tile.points = {};
  for (Tile& half : halves) cut_tiles(tree, points, size, std::move(half), halvings + 1, tiles);
}

Indices neighbourhood(const Tree& tree, Index size, Tile& tile) {
  Indices sites;
  if (tree.size() <= size) {
    sites.resize(tree.size());
    std::iota(sites.begin(), sites.end(), 0);
    return sites;
  }
  Index levels = 1;
  for (Index end = tree.size() / kThinning; end * levels > size - near_count(size); ++levels) {
    end /= kThinning;
  }
  Tree::Found found;
  for (Index level = 0, end = tree.size(); level <= levels; ++level, end /= kThinning) {
    const Index left = size - static_cast<Index>(sites.size());
    tree.nearest(tile.box, end, level == 0 ? near_count(size) : left / (levels + 1 - level), sites,
                 found);
    if (level == 0) tile.reach = std::sqrt(found.front().first);
    for (const auto& one : found) sites.push_back(one.second);
    std::sort(sites.begin(), sites.end());
  }
  return sites;
}

// With `lower`, entries above the diagonal are left at 0.
Matrix covariance(const Field& field, const Matrix& a, const Matrix& b, bool lower = false) {
  Matrix out = Matrix::Zero(a.rows(), b.rows());
  Vector values(a.rows());
  for (const Scale& scale : field.scales) {
    const Matrix left = a.lazyProduct(scale.map);
    const Matrix right = b.lazyProduct(scale.map);
    for (Index j = 0; j < b.rows(); ++j) {
      const Index first = lower ? j : 0;
      const Index count = a.rows() - first;
      kernels().distances(count, a.cols(), {&left(first, 0), 1, left.rows()}, &right(j, 0),
                          right.rows(), values.data());
      kernels().radial(count, scale.shape, values.data(), nullptr);
      kernels().axpy(count, scale.variance, values.data(), &out(first, j));
    }
  }
  return out;
}

void krige_tile(const Field& field, const MatrixIn& columns, const MatrixIn& points,
                const Indices& sites, Spread spread, Tile& tile, Kriged& out) {
  const Matrix x = select_rows(field.sites, sites);
  const auto count = static_cast<Index>(tile.points.size());
  Matrix lower = covariance(field, x, x, true);
  for (Index j = 0; j < x.rows(); ++j) lower(j, j) += field.nugget(sites[j]);
  if (!cholesky(lower)) throw std::runtime_error("The noise is lost in rounding beside the field.");
  Matrix white = select_rows(columns, sites).transpose();
  solve_right(view(lower).t(), white);
  const Matrix inverse = spread == Spread::kCovariance ? invert_upper(view(lower).t()) : Matrix();
  if (spread == Spread::kCovariance) {
    tile.sites = sites;
    tile.errors.setZero(count, x.rows() + count);
    tile.errors.rightCols(count).setIdentity();
  } else if (spread == Spread::kNone) {
    // Without variances, one solve serves all points.
    white.transposeInPlace();
    for (Index k = 0; k < white.cols(); ++k) {
      for (Index j = x.rows() - 1; j >= 0; --j) {
        const Index below = x.rows() - 1 - j;
        white(j, k) =
            (white(j, k) - kernels().dot(below, &lower(j, j) + 1, &white(j, k) + 1)) / lower(j, j);
      }
    }
  }
  for (Index first = 0; first < count; first += kPointsPerSolve) {
    const Index rows = std::min(kPointsPerSolve, count - first);
    const Indices some(tile.points.begin() + first, tile.points.begin() + first + rows);
    Matrix cross = covariance(field, select_rows(points, some), x);
    if (spread != Spread::kNone) solve_right(view(lower).t(), cross);
    const Matrix values =
        product(view(cross), spread == Spread::kNone ? view(white) : view(white).t());
    for (Index i = 0; i < rows; ++i) out.values.row(tile.points[first + i]) = values.row(i);
    if (spread == Spread::kVariance) {
      Vector explained = Vector::Zero(rows);
      for (Index j = 0; j < x.rows(); ++j) {
        kernels().add_squares(rows, 0, &cross(0, j), explained.data());
      }
      for (Index i = 0; i < rows; ++i) {
        out.spread(tile.points[first + i], 0) = std::max(field.variance() - explained[i], 0.0);
      }
    } else if (spread == Spread::kCovariance) {
      add_product(-1, view(cross), view(inverse).t(), tile.errors.block(first, 0, rows, x.rows()));
    }
  }
}

// The covariance of the errors of two tiles.
Matrix tile_covariance(const Field& field, const MatrixIn& points, const Tile& a, const Tile& b) {
  const auto places = [&](const Tile& tile) {
    Matrix x(tile.errors.cols(), points.cols());
    x << select_rows(field.sites, tile.sites), select_rows(points, tile.points);
    return x;
  };
  Matrix between = covariance(field, places(a), places(b));
  for (Index i = 0; i < static_cast<Index>(a.sites.size()); ++i) {
    const auto same = std::lower_bound(b.sites.begin(), b.sites.end(), a.sites[i]);
    if (same != b.sites.end() && *same == a.sites[i]) {
      between(i, same - b.sites.begin()) += field.nugget(*same);
    }
  }
  return product(view(a.errors), view(product(view(between), view(b.errors).t())));
}

// The errors of tiles whose nearest sites do not meet are as good as independent.
void fill_covariance(const Field& field, const MatrixIn& points, const std::vector<Tile>& tiles,
                     double flops, Matrix& out) {
  parallel_for(static_cast<Index>(tiles.size()), flops, [&](Index t) {
    const Tile& a = tiles[t];
    for (Index u = 0; u <= t; ++u) {
      const Tile& b = tiles[u];
      if (std::sqrt(a.box.squared_distance(b.box)) > a.reach + b.reach) continue;
      const Matrix part = tile_covariance(field, points, a, b);
      for (Index j = 0; j < part.cols(); ++j) {
        for (Index i = 0; i < part.rows(); ++i) {
          out(a.points[i], b.points[j]) = out(b.points[j], a.points[i]) = part(i, j);
        }
      }
    }
  });
}

}  // namespace

Kriged krige(const Field& field, const MatrixIn& columns, const MatrixIn& points, Index size,
             Spread spread) {
  const Index n = points.rows();
  const Tree tree(field.sites);
  Tile whole;
  whole.box = tree.bounds();
  whole.points.resize(n);
  std::iota(whole.points.begin(), whole.points.end(), 0);
  std::vector<Tile> tiles;
  cut_tiles(tree, points, size, std::move(whole), 0, tiles);

  const Index spreads = spread == Spread::kCovariance ? n : spread == Spread::kVariance ? 1 : 0;
  Kriged out{Matrix(n, columns.cols()), Matrix::Zero(n, spreads)};
  const double flops = std::pow(static_cast<double>(size), 3);
  parallel_for(static_cast<Index>(tiles.size()), flops / 3, [&](Index t) {
    krige_tile(field, columns, points, neighbourhood(tree, size, tiles[t]), spread, tiles[t], out);
  });
  if (spread == Spread::kCovariance) fill_covariance(field, points, tiles, flops, out.spread);
  return out;
}

}  // namespace basisreg
