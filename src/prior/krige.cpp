#include "prior/krige.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/runtime.h"
#include "prior/kernel-slope.h"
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

// So many sites, of which the first are the `near` ones.
Indices neighbourhood(const Tree& tree, Index size, Index near, Tile& tile) {
  Indices sites;
  if (tree.size() <= size) {
    sites.resize(tree.size());
    std::iota(sites.begin(), sites.end(), 0);
    tile.reach = kInfinity;
    return sites;
  }
  Index levels = 1;
  for (Index end = tree.size() / kThinning; end * levels > size - near; ++levels) {
    end /= kThinning;
  }
  Tree::Found found;
  for (Index level = 0, end = tree.size(); level <= levels; ++level, end /= kThinning) {
    const Index left = size - static_cast<Index>(sites.size());
    tree.nearest(tile.box, end, level == 0 ? near : left / (levels + 1 - level), sites, found);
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

// The first may stand for derivatives, and then the second too.
Matrix covariance(const Field& field, const Targets& a, const Targets& b) {
  if (a.multiples.size() == 0) return covariance(field, a.points, b.points);
  Matrix out = Matrix::Zero(a.points.rows(), b.points.rows());
  for (const Scale& scale : field.scales) {
    const Matrix left = a.points.lazyProduct(scale.map);
    const Matrix right = b.points.lazyProduct(scale.map);
    const Matrix along = a.direction.transpose().lazyProduct(scale.map);
    for (Index j = 0; j < out.cols(); ++j) {
      for (Index i = 0; i < out.rows(); ++i) {
        const auto gap = left.row(i) - right.row(j);
        const auto slopes = kernel_slopes(scale.shape, gap.squaredNorm(), gap.dot(along.row(0)),
                                          along.squaredNorm());
        const auto own = [&](Index more) {
          return a.multiples(i, 0) * slopes[more] + a.multiples(i, 1) * slopes[more + 1];
        };
        out(i, j) += scale.variance * (b.multiples.size() == 0 ? own(0)
                                                               : b.multiples(j, 1) * own(2) -
                                                                     b.multiples(j, 0) * own(1));
      }
    }
  }
  return out;
}

double prior_variance(const Field& field, const Targets& targets, Index i) {
  if (targets.multiples.size() == 0) return field.variance();
  const Targets one = targets.select({i});
  return covariance(field, one, one)(0, 0);
}

Targets site_targets(const Field& field, const Indices& sites) {
  return {select_rows(field.sites, sites), {}, {}};
}

// The lower factor of the covariance of some sites at `x`, with their noise.
Matrix factor_sites(const Field& field, const Indices& sites, const Matrix& x) {
  Matrix lower = covariance(field, x, x, true);
  for (Index j = 0; j < x.rows(); ++j) lower(j, j) += field.nugget(sites[j]);
  if (!cholesky(lower)) throw std::runtime_error("The noise is lost in rounding beside the field.");
  return lower;
}

// x = lower'^-1 x
void solve_transposed(const Matrix& lower, double* x) {
  for (Index j = lower.rows() - 1; j >= 0; --j) {
    x[j] = (x[j] - kernels().dot(lower.rows() - 1 - j, &lower(j, j) + 1, x + j + 1)) / lower(j, j);
  }
}

void krige_tile(const Field& field, const MatrixIn& columns, const Targets& targets,
                const Indices& sites, Spread spread, Tile& tile, Kriged& out) {
  const Targets known = site_targets(field, sites);
  const Matrix& x = known.points;
  const auto count = static_cast<Index>(tile.points.size());
  const Matrix lower = factor_sites(field, sites, x);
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
    for (Index k = 0; k < white.cols(); ++k) solve_transposed(lower, &white(0, k));
  }
  for (Index first = 0; first < count; first += kPointsPerSolve) {
    const Index rows = std::min(kPointsPerSolve, count - first);
    const Indices some(tile.points.begin() + first, tile.points.begin() + first + rows);
    Matrix cross = covariance(field, targets.select(some), known);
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
        out.spread(some[i], 0) =
            std::max(prior_variance(field, targets, some[i]) - explained[i], 0.0);
      }
    } else if (spread == Spread::kCovariance) {
      add_product(-1, view(cross), view(inverse).t(), tile.errors.block(first, 0, rows, x.rows()));
    }
  }
}

// The covariance of the errors of two tiles.
Matrix tile_covariance(const Field& field, const Targets& targets, const Tile& a, const Tile& b) {
  const Targets sites[] = {site_targets(field, a.sites), site_targets(field, b.sites)};
  const Targets points[] = {targets.select(a.points), targets.select(b.points)};
  Matrix between(a.errors.cols(), b.errors.cols());
  between << covariance(field, sites[0], sites[1]),
      covariance(field, points[1], sites[0]).transpose(), covariance(field, points[0], sites[1]),
      covariance(field, points[0], points[1]);
  for (Index i = 0; i < static_cast<Index>(a.sites.size()); ++i) {
    const auto same = std::lower_bound(b.sites.begin(), b.sites.end(), a.sites[i]);
    if (same != b.sites.end() && *same == a.sites[i]) {
      between(i, same - b.sites.begin()) += field.nugget(*same);
    }
  }
  return product(view(a.errors), view(product(view(between), view(b.errors).t())));
}

// The errors of tiles whose nearest sites do not meet are as good as independent.
void fill_covariance(const Field& field, const Targets& targets, const std::vector<Tile>& tiles,
                     double flops, Matrix& out) {
  parallel_for(static_cast<Index>(tiles.size()), flops, [&](Index t) {
    const Tile& a = tiles[t];
    for (Index u = 0; u <= t; ++u) {
      const Tile& b = tiles[u];
      if (std::sqrt(a.box.squared_distance(b.box)) > a.reach + b.reach) continue;
      const Matrix part = tile_covariance(field, targets, a, b);
      for (Index j = 0; j < part.cols(); ++j) {
        for (Index i = 0; i < part.rows(); ++i) {
          out(a.points[i], b.points[j]) = out(b.points[j], a.points[i]) = part(i, j);
        }
      }
    }
  });
}

Kriged no_values(Index n, Index columns, Spread spread) {
  const Index spreads = spread == Spread::kCovariance ? n : spread == Spread::kVariance ? 1 : 0;
  return {Matrix(n, columns), Matrix::Zero(n, spreads)};
}

// The tile of one point, with its sites and its error. Gives the variance of that.
double condition_point(const Field& field, const Tree& tree, const Targets& targets, Index i,
                       Index size, bool spread_out, Tile& tile) {
  const Site point = site_of(targets.points, i);
  tile = {{point, point}, {i}, 0, {}, {}};
  tile.sites = neighbourhood(tree, size, spread_out ? near_count(size) : size, tile);
  const Targets known = site_targets(field, tile.sites);
  const Matrix lower = factor_sites(field, tile.sites, known.points);
  Matrix weights = covariance(field, targets.select(tile.points), known);
  solve_right(view(lower).t(), weights);
  const double explained = weights.squaredNorm();
  solve_transposed(lower, weights.data());
  tile.errors.resize(1, weights.size() + 1);
  tile.errors << -weights, 1;
  return std::max(prior_variance(field, targets, i) - explained, 0.0);
}

}  // namespace

Targets Targets::select(const Indices& rows) const {
  return {select_rows(points, rows), multiples.size() > 0 ? select_rows(multiples, rows) : Matrix(),
          direction};
}

Kriged krige(const Field& field, const MatrixIn& columns, const Targets& targets, Index size,
             Spread spread) {
  const Index n = targets.points.rows();
  const Tree tree(field.sites);
  Tile whole;
  whole.box = tree.bounds();
  whole.points.resize(n);
  std::iota(whole.points.begin(), whole.points.end(), 0);
  std::vector<Tile> tiles;
  cut_tiles(tree, targets.points, size, std::move(whole), 0, tiles);

  Kriged out = no_values(n, columns.cols(), spread);
  const double flops = std::pow(static_cast<double>(size), 3);
  parallel_for(static_cast<Index>(tiles.size()), flops / 3, [&](Index t) {
    const Indices sites = neighbourhood(tree, size, near_count(size), tiles[t]);
    krige_tile(field, columns, targets, sites, spread, tiles[t], out);
  });
  if (spread == Spread::kCovariance) fill_covariance(field, targets, tiles, flops, out.spread);
  return out;
}

Kriged kriging_weights(const Field& field, const Targets& targets, bool spread_out, Spread spread,
                       Eigen::Map<Eigen::MatrixXi> sites) {
  const Index n = sites.rows();
  const Index size = sites.cols();
  const Tree tree(field.sites);
  Kriged out = no_values(n, size, spread);
  std::vector<Tile> tiles(spread == Spread::kCovariance ? n : 0);
  const double flops = std::pow(static_cast<double>(size), 3) * kPointsPerSolve;
  parallel_for(count_blocks(n, kPointsPerSolve), flops, [&](Index block) {
    Tile tile;
    for (Index i = block * kPointsPerSolve; i < std::min(n, (block + 1) * kPointsPerSolve); ++i) {
      const double variance = condition_point(field, tree, targets, i, size, spread_out, tile);
      for (Index j = 0; j < size; ++j) {
        const bool found = j < static_cast<Index>(tile.sites.size());
        sites(i, j) = static_cast<int>(tile.sites[found ? j : 0]);
        out.values(i, j) = found ? -tile.errors(0, j) : 0;
      }
      if (spread == Spread::kVariance) out.spread(i, 0) = variance;
      if (spread == Spread::kCovariance) tiles[i] = tile;
    }
  });
  if (spread == Spread::kCovariance) fill_covariance(field, targets, tiles, flops, out.spread);
  return out;
}

}  // namespace basisreg
