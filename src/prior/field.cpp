#include "prior/field.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "linalg/runtime.h"
#include "prior/markov.h"
#include "prior/tree.h"

namespace basisreg {
namespace {

constexpr Index kSitesPerTask = 512;
constexpr double kFlopsPerNeighbour = 2000;

// A nugget below this share of the prior variance is lost in the rounding of a factorisation.
constexpr double kLeastNugget = 1e-12;

// A neighbour that is lacking stands in with this many times the prior variance as its noise.
constexpr double kLackingNugget = 1e60;

// Runs task(which, first, last) over the sites.
void for_site_blocks(Index sites, Index size,
                     const std::function<void(Index, Index, Index)>& task) {
  parallel_for(count_blocks(sites, kSitesPerTask),
               kFlopsPerNeighbour * static_cast<double>(size * kSitesPerTask), [&](Index block) {
                 task(block, block * kSitesPerTask, std::min(sites, (block + 1) * kSitesPerTask));
               });
}

// Conditions as many sites at once as a register has lanes.
class Conditioner {
 public:
  Conditioner(const Field& field, const Neighbours& neighbours, bool sloped)
      : field_(field), neighbours_(neighbours), lanes_(kernels().lanes) {
    const Index size = neighbours.rows();
    const auto scales = static_cast<Index>(field.scales.size());
    const Index inputs = field.sites.cols();
    const Index count = sloped ? scales * scale_settings(inputs) : 0;
    const Index sizes[] = {scales * size * inputs, size, (1 + 2 * scales) * size * (size + 1) / 2,
                           (1 + count) * size, count * (count + 1) / 2};
    Index total = 1;
    for (const Index part : sizes) total += part;
    memory_.resize(total * lanes_);
    void* aligned = memory_.data();
    std::size_t room = memory_.size() * sizeof(double);
    double* parts[5] = {
        static_cast<double*>(std::align(lanes_ * sizeof(double), sizeof(double), aligned, room))};
    for (Index k = 1; k < 5; ++k) parts[k] = parts[k - 1] + sizes[k - 1] * lanes_;
    for (const Scale& scale : field.scales) {
      shapes_.push_back(scale.shape);
      variances_.push_back(scale.variance);
    }
    sites_ = {size,     inputs,   scales,   shapes_.data(), variances_.data(),
              parts[0], parts[1], parts[2], parts[3],       sloped ? parts[4] : nullptr};
  }

  // Calls visit(site, lane) for each site from `first` to before `last`.
  template <typename Visit>
  void run(Index first, Index last, const Visit& visit) {
    for (; first < last; first += lanes_) {
      for (Index lane = 0; lane < lanes_; ++lane) gather(std::min(first + lane, last - 1), lane);
      kernels().condition(sites_);
      for (Index lane = 0; lane < std::min(lanes_, last - first); ++lane) visit(first + lane, lane);
    }
  }

  // Part 0 is the row of U, and the others are its derivatives.
  double weight(Index part, Index j, Index lane) const {
    return sites_.weights[(part * sites_.size + j) * lanes_ + lane];
  }

  double information(Index c, Index d, Index lane) const {
    return sites_.information[(c * (c + 1) / 2 + d) * lanes_ + lane];
  }

 private:
  void gather(Index site, Index lane) {
    const Index inputs = sites_.inputs;
    const double variance = field_.variance();
    for (Index j = 0; j < sites_.size; ++j) {
      const Index other = std::max(neighbours_(j, site), 0);
      sites_.nuggets[j * lanes_ + lane] =
          neighbours_(j, site) < 0 ? kLackingNugget * variance : field_.nugget(other);
      for (Index s = 0; s < sites_.scales; ++s) {
        for (Index a = 0; a < inputs; ++a) {
          double sum = 0;
          for (Index b = 0; b < inputs; ++b) {
            sum += (field_.sites(other, b) - field_.sites(site, b)) * field_.scales[s].map(b, a);
          }
          sites_.points[((s * sites_.size + j) * inputs + a) * lanes_ + lane] = sum;
        }
      }
    }
  }

  const Field& field_;
  const Neighbours& neighbours_;
  Index lanes_;
  std::vector<Shape> shapes_;
  std::vector<double> variances_;
  Vector memory_;
  Neighbourhoods sites_{};
};

void whiten_column(const Neighbours& neighbours, const MatrixIn& weights, Whitening how,
                   const double* x, double* out) {
  const Index last = neighbours.rows() - 1;
  std::fill_n(out, neighbours.cols(), 0);
  for (Index i = 0; i < neighbours.cols(); ++i) {
    const int* others = neighbours.col(i).data();
    const double* u = weights.col(i).data();
    Index first = 0;
    while (others[first] < 0) ++first;
    if (how == Whitening::kTransposed || how == Whitening::kSquares) {
      for (Index j = first; j <= last; ++j) {
        out[others[j]] += u[j] * (how == Whitening::kSquares ? u[j] : 1) * x[i];
      }
      continue;
    }
    const double* from = how == Whitening::kApply ? x : out;
    double sum = 0;
    for (Index j = first; j < last; ++j) sum += u[j] * from[others[j]];
    out[i] = how == Whitening::kApply ? sum + u[last] * x[i] : (x[i] - sum) / u[last];
  }
}

}  // namespace

double Field::variance() const {
  double sum = 0;
  for (const Scale& scale : scales) sum += scale.variance;
  return sum;
}

double Field::nugget(Index site) const {
  return std::max(nuggets[site], kLeastNugget * variance());
}

void link_sites(const MatrixIn& sites, Eigen::Map<Eigen::MatrixXi> neighbours) {
  const Tree tree(sites);
  const Index count = neighbours.rows() - 1;
  for_site_blocks(sites.rows(), count + 1, [&](Index, Index first, Index last) {
    Tree::Found found;
    for (Index i = first; i < last; ++i) {
      const Site site = site_of(sites, i);
      tree.nearest({site, site}, i, count, {}, found);
      neighbours.col(i).setConstant(-1);
      Index place = count - static_cast<Index>(found.size());
      for (const auto& one : found) neighbours(place++, i) = static_cast<int>(one.second);
      neighbours(count, i) = static_cast<int>(i);
    }
  });
}

void field_weights(const Field& field, const Neighbours& neighbours, MatrixOut weights) {
  for_site_blocks(neighbours.cols(), neighbours.rows(), [&](Index, Index first, Index last) {
    Conditioner conditioner(field, neighbours, false);
    conditioner.run(first, last, [&](Index site, Index lane) {
      for (Index j = 0; j < weights.rows(); ++j) weights(j, site) = conditioner.weight(0, j, lane);
    });
  });
}

Markov field_prior(const MatrixIn& sites, Eigen::MatrixXi neighbours, Shape shape, double nugget) {
  Markov out{std::move(neighbours), sites.cols(), {}, {}, {}};
  out.weigh = [sites = Matrix(sites), links = out.neighbours, shape, nugget](const VectorIn& logs) {
    const Vector nuggets = Vector::Constant(sites.rows(), nugget);
    const Field field{{sites.data(), sites.rows(), sites.cols()},
                      {nuggets.data(), nuggets.size()},
                      {{(-logs).array().exp().matrix().asDiagonal(), 1, shape}}};
    const Neighbours linked(links.data(), links.rows(), links.cols());
    std::vector<Matrix> parts(1 + sites.cols(), Matrix(links.rows(), links.cols()));
    for_site_blocks(links.cols(), links.rows(), [&](Index, Index first, Index last) {
      Conditioner conditioner(field, linked, true);
      conditioner.run(first, last, [&](Index site, Index lane) {
        for (Index k = 0; k <= sites.cols(); ++k) {
          for (Index j = 0; j < links.rows(); ++j) {
            parts[k](j, site) = conditioner.weight(k == 0 ? 0 : 1 + k, j, lane);
          }
        }
      });
    });
    return parts;
  };
  return out;
}

void whiten(const Neighbours& neighbours, const MatrixIn& weights, Whitening how,
            const MatrixIn& columns, MatrixOut out) {
  parallel_for(columns.cols(), 20 * static_cast<double>(weights.size()), [&](Index k) {
    whiten_column(neighbours, weights, how, columns.col(k).data(), out.col(k).data());
  });
}

FieldSlopes field_slopes(const Field& field, const Neighbours& neighbours,
                         const MatrixIn& columns) {
  const Index size = neighbours.rows();
  const Index count = static_cast<Index>(field.scales.size()) * scale_settings(field.sites.cols());
  const FieldSlopes zero{Vector::Zero(count), Vector::Zero(count), Matrix::Zero(count, count)};
  std::vector<FieldSlopes> parts(count_blocks(neighbours.cols(), kSitesPerTask), zero);
  for_site_blocks(neighbours.cols(), size, [&](Index block, Index first, Index last) {
    Conditioner conditioner(field, neighbours, true);
    FieldSlopes sums = zero;
    Vector values(size);
    Vector pull(size);
    conditioner.run(first, last, [&](Index site, Index lane) {
      pull.setZero();
      for (Index k = 0; k < columns.cols(); ++k) {
        double white = 0;
        for (Index j = 0; j < size; ++j) {
          values[j] = columns(std::max(neighbours(j, site), 0), k);
          white += conditioner.weight(0, j, lane) * values[j];
        }
        pull += white * values;
      }
      for (Index c = 0; c < count; ++c) {
        double sum = 0;
        for (Index j = 0; j < size; ++j) sum += pull[j] * conditioner.weight(1 + c, j, lane);
        sums.squares[c] += sum;
        sums.determinant[c] -=
            2 * conditioner.weight(1 + c, size - 1, lane) / conditioner.weight(0, size - 1, lane);
        for (Index d = 0; d <= c; ++d)
          sums.information(c, d) += conditioner.information(c, d, lane);
      }
    });
    parts[block] = sums;
  });
  FieldSlopes total = zero;
  for (const FieldSlopes& part : parts) {
    total.squares += part.squares;
    total.determinant += part.determinant;
    total.information += part.information;
  }
  total.information = Matrix(total.information.selfadjointView<Eigen::Lower>());
  return total;
}

}  // namespace basisreg
