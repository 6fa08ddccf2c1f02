#include "prior/structure.h"

#include <cmath>
#include <memory>
#include <numeric>

#include "linalg/arrow.h"

namespace basisreg {
namespace {

// For each area, the first of those that it is connected to.
Indices connected_parts(Index areas, const Links& links) {
  Indices first(areas);
  std::iota(first.begin(), first.end(), 0);
  const auto find = [&](Index area) {
    while (first[area] != area) area = first[area] = first[first[area]];
    return area;
  };
  for (const auto& [a, b] : links) {
    const Index one = find(a);
    const Index other = find(b);
    first[std::max(one, other)] = std::min(one, other);
  }
  for (Index area = 0; area < areas; ++area) first[area] = find(area);
  return first;
}

// For each area, the mean of some values over its part.
Vector part_means(const Vector& values, const Indices& parts, const Vector& sizes) {
  Vector sums = Vector::Zero(values.size());
  for (Index area = 0; area < values.size(); ++area) sums[parts[area]] += values[area];
  Vector out(values.size());
  for (Index area = 0; area < values.size(); ++area) out[area] = sums[parts[area]] / sizes[area];
  return out;
}

std::shared_ptr<const Layout> lay_out_levels(Index levels, const Links& links) {
  return std::make_shared<Layout>(0, Indices(levels, 1), std::make_shared<Graph>(levels, links));
}

ArrowFactor factor_structure(const LevelStructure& structure,
                             std::shared_ptr<const Layout> layout) {
  Arrow matrix(std::move(layout));
  matrix.add_diagonal(structure.diagonal);
  for (Index k = 0; k < structure.entries.size(); ++k) {
    const auto [a, b] = structure.links[k];
    matrix.values[matrix.entry(a, 0, b, 0)] = structure.entries[k];
  }
  ArrowFactor factor;
  factor.factor(matrix, Vector::Ones(structure.diagonal.size()));
  return factor;
}

}  // namespace

LevelStructure besag_structure(Index areas, Links links, double lone_mean, double several_means) {
  const Indices parts = connected_parts(areas, links);
  const Vector ones = Vector::Ones(areas);
  const Vector sizes = part_means(ones, parts, ones);
  const auto layout = lay_out_levels(areas, links);
  Vector degrees = Vector::Zero(areas);
  for (const auto& [a, b] : links) {
    ++degrees[a];
    ++degrees[b];
  }
  LevelStructure out{degrees, std::move(links), {}};
  out.entries.setConstant(static_cast<Index>(out.links.size()), -1);

  // Tying down one area of each part makes the matrix regular, and leaves all differences alone.
  for (Index area = 0; area < areas; ++area) out.diagonal[area] += parts[area] == area ? 1 : 0;
  const ArrowFactor tied = factor_structure(out, layout);
  Arrow inverse;
  tied.invert(inverse);
  const Vector with_mean = tied.solve(ones).cwiseQuotient(sizes);
  const Vector variances = inverse.diagonal() - 2 * with_mean + part_means(with_mean, parts, sizes);
  const Vector logs = (sizes.array() > 1).select(variances, 1).array().log();
  const Vector scales = part_means(logs, parts, sizes).array().exp();

  const double mean = sizes[0] == static_cast<double>(areas) ? lone_mean : several_means;
  out.diagonal = scales.cwiseProduct(degrees) + mean * sizes.cwiseInverse();
  for (Index k = 0; k < out.entries.size(); ++k) out.entries[k] = -scales[out.links[k].first];
  out.log_det = factor_structure(out, layout).log_det();
  return out;
}

Matrix structure_draws(const LevelStructure& structure, Matrix normal) {
  const ArrowFactor factor =
      factor_structure(structure, lay_out_levels(normal.rows(), structure.links));
  for (Index j = 0; j < normal.cols(); ++j) normal.col(j) = factor.unwhiten(normal.col(j));
  return normal;
}

}  // namespace basisreg
