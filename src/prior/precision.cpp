#include "prior/precision.h"

#include <cmath>
#include <utility>

namespace basisreg {
namespace {

// Calls visit(j, k, entry) for each pair j <= k among a site and its neighbours, given the
// `entries` of all sites. Those that it lacks come first.
template <typename Entry, typename Visit>
void for_pairs(const Markov& markov, Entry* entries, Index site, const Visit& visit) {
  const auto neighbours = markov.neighbours.col(site);
  const Index size = neighbours.size();
  const Index first = (neighbours.array() < 0).count();
  entries += site * size * (size + 1) / 2;
  for (Index k = first; k < size; ++k) {
    for (Index j = first; j <= k; ++j) visit(j, k, *entries++);
  }
}

// The places of those pairs among an arrow's values.
const int* pair_entries(const Penalty& penalty, const Arrow& a) {
  const Markov& markov = *penalty.markov;
  if (markov.layout == a.layout) return markov.entries.data();
  markov.layout = a.layout;
  markov.entries.resize(markov.neighbours.size() * (markov.neighbours.rows() + 1) / 2);
  const Index column = penalty.first - a.layout->first[penalty.node];
  for (Index site = 0; site < penalty.levels; ++site) {
    const auto nodes = markov.neighbours.col(site);
    for_pairs(markov, markov.entries.data(), site, [&](Index j, Index k, int& entry) {
      entry = static_cast<int>(
          a.entry(penalty.node + nodes[j], column, penalty.node + nodes[k], column));
    });
  }
  return markov.entries.data();
}

// Calls visit(j, place) for a site and its neighbours.
template <typename Visit>
void for_neighbours(const Penalty& penalty, Index site, const Visit& visit) {
  const auto neighbours = penalty.markov->neighbours.col(site);
  for (Index j = 0; j < neighbours.size(); ++j) {
    if (neighbours[j] >= 0) visit(j, penalty.first + neighbours[j] * penalty.step);
  }
}

double innovation(const Penalty& penalty, const Matrix& root, Index site, const VectorIn& beta) {
  double sum = 0;
  for_neighbours(penalty, site, [&](Index j, Index place) { sum += root(j, site) * beta[place]; });
  return sum;
}

// Calls visit(hyperparameter, part, multiple), where dU is that multiple of that part of the roots.
template <typename Visit>
void for_root_slopes(const Penalty& penalty, Index settings, const Visit& visit) {
  visit(settings + penalty.term, 0, 0.5);
  for (Index k = 0; penalty.markov_settings.first >= 0 && k < penalty.markov->settings; ++k) {
    visit(penalty.markov_settings.first + k, 1 + k, 1.0);
  }
}

double level_weight(const Penalty& penalty, Index level, Index j) {
  const LevelStructure* structure = penalty.structure_of(j);
  return structure == nullptr ? 1 : structure->diagonal[level];
}

// Calls visit(a, b, entry) for each pair of levels that the structure of column j links.
template <typename Visit>
void for_links(const Penalty& penalty, Index j, const Visit& visit) {
  const LevelStructure* structure = penalty.structure_of(j);
  for (Index k = 0; structure != nullptr && k < structure->entries.size(); ++k) {
    visit(structure->links[k].first, structure->links[k].second, structure->entries[k]);
  }
}

// Where an arrow holds column j of two levels.
Index link_entry(const Penalty& penalty, const Arrow& arrow, Index j, Index a, Index b) {
  const Index column = penalty.first + j - arrow.layout->first[penalty.node];
  return arrow.entry(penalty.node + a, column, penalty.node + b, column);
}

// What the links add to the square of column j.
double link_squares(const Penalty& penalty, Index j, const VectorIn& beta) {
  double sum = 0;
  for_links(penalty, j, [&](Index a, Index b, double entry) {
    sum += 2 * entry * beta[penalty.place(a, j)] * beta[penalty.place(b, j)];
  });
  return sum;
}

}  // namespace

Matrix mixing_matrix(const VectorIn& loadings, Index size) {
  Matrix out = Matrix::Identity(size, size);
  for (Index j = 0, k = 0; j < size; ++j) {
    for (Index i = j + 1; i < size && k < loadings.size(); ++i) out(i, j) = loadings[k++];
  }
  return out;
}

Precision::Precision(const std::vector<Penalty>& penalties, const VectorIn& settings,
                     const VectorIn& lambda, Index size)
    : settings_(settings.size()), terms_(lambda.size()), ridge_(Vector::Zero(size)) {
  for (const Penalty& penalty : penalties) {
    if (penalty.term < 0) continue;
    Part& part = parts_.emplace_back();
    part.penalty = &penalty;
    part.lambda = lambda[penalty.term];
    if (penalty.markov != nullptr) {
      part.roots = penalty.markov->weigh(penalty.markov_settings.at(settings));
      for (Matrix& root : part.roots) root *= std::sqrt(part.lambda);
      continue;
    }
    part.ratios = Vector::Ones(1 + penalty.log_ratios.held.size());
    part.ratios.tail(part.ratios.size() - 1) = penalty.log_ratios.at(settings).array().exp();
    if (penalty.loadings.first >= 0) {
      part.mixing = mixing_matrix(penalty.loadings.at(settings), penalty.size);
    }
    part.ridge.setConstant(penalty.size, part.lambda);
    if (penalty.weights.size() > 0)
      part.ridge = part.lambda * penalty.weights.lazyProduct(part.ratios);
    for (Index level = 0; level < penalty.levels; ++level) {
      for (Index j = 0; j < penalty.size; ++j) {
        ridge_[penalty.place(level, j)] = part.ridge[j] * level_weight(penalty, level, j);
      }
    }
  }
}

void Precision::add_to(Arrow& a) const {
  a.add_diagonal(ridge_);
  for (const Part& part : parts_) {
    for (Index j = 0; j < part.ridge.size(); ++j) {
      for_links(*part.penalty, j, [&](Index one, Index other, double entry) {
        a.values[link_entry(*part.penalty, a, j, one, other)] += part.ridge[j] * entry;
      });
    }
    for (Index site = 0; !part.roots.empty() && site < part.penalty->levels; ++site) {
      const auto root = part.roots[0].col(site);
      for_pairs(*part.penalty->markov, pair_entries(*part.penalty, a), site,
                [&](Index j, Index k, Index entry) { a.values[entry] += root[j] * root[k]; });
    }
  }
}

double Precision::squares(const VectorIn& beta) const {
  double sum = beta.dot(ridge_.cwiseProduct(beta));
  for (const Part& part : parts_) {
    for (Index j = 0; j < part.ridge.size(); ++j) {
      sum += part.ridge[j] * link_squares(*part.penalty, j, beta);
    }
    for (Index site = 0; !part.roots.empty() && site < part.penalty->levels; ++site) {
      sum += std::pow(innovation(*part.penalty, part.roots[0], site, beta), 2);
    }
  }
  return sum;
}

double Precision::log_det(const Vector& kept) const {
  double sum = 0;
  for (const Part& part : parts_) {
    const Penalty& penalty = *part.penalty;
    if (!part.roots.empty()) {
      sum += 2 * kept[penalty.first] * part.roots[0].bottomRows(1).array().log().sum();
    }
    for (Index j = 0; j < part.ridge.size(); ++j) {
      if (part.ridge[j] == 0 || kept[penalty.first + j] == 0) continue;
      sum += static_cast<double>(penalty.levels) * std::log(part.ridge[j]);
      if (const LevelStructure* structure = penalty.structure_of(j)) sum += structure->log_det;
    }
  }
  return sum;
}

template <typename Visit>
void Precision::for_slopes(const Part& part, const Visit& visit) const {
  const Penalty& penalty = *part.penalty;
  for (Index j = 0; j < part.ridge.size(); ++j) {
    if (part.ridge[j] == 0) continue;
    visit(settings_ + penalty.term, j, j, part.ridge[j]);
    for (Index k = 1; penalty.log_ratios.first >= 0 && k < part.ratios.size(); ++k) {
      if (penalty.weights(j, k) == 0) continue;
      visit(penalty.log_ratios.first + k - 1, j, j,
            part.lambda * part.ratios[k] * penalty.weights(j, k));
    }
  }
  // With E the mixing's inverse times its derivative, dQ = -(E'Q + QE).
  Index setting = penalty.loadings.first;
  const Index end = setting + penalty.loadings.held.size();
  for (Index j = 0; j < part.mixing.cols(); ++j) {
    for (Index i = j + 1; i < penalty.size && setting < end; ++i, ++setting) {
      Vector turn = Vector::Unit(penalty.size, i);
      for (Index k = i; k < penalty.size; ++k) {
        const Index below = penalty.size - k - 1;
        turn.tail(below) -= turn[k] * part.mixing.col(k).tail(below);
        if (turn[k] != 0) visit(setting, k, j, -turn[k] * part.ridge[k]);
      }
    }
  }
}

Vector Precision::traces(const Arrow& inverse, const Vector& kept) const {
  Vector out = Vector::Zero(settings_ + terms_);
  const Vector variances = inverse.diagonal();
  for (const Part& part : parts_) {
    const Penalty& penalty = *part.penalty;
    for_slopes(part, [&](Index hyperparameter, Index i, Index j, double slope) {
      for (Index level = 0; level < penalty.levels; ++level) {
        const Index place = penalty.place(level, i);
        if (i == j) {
          out[hyperparameter] += slope * (level_weight(penalty, level, j) * variances[place] -
                                          kept[place] / part.ridge[j]);
        } else {
          const Index node = penalty.node + level;
          const Index column = place - inverse.layout->first[node];
          out[hyperparameter] +=
              2 * slope * inverse.values[inverse.entry(node, column, node, column - i + j)];
        }
      }
      for_links(penalty, j, [&](Index a, Index b, double entry) {
        out[hyperparameter] +=
            2 * slope * entry * inverse.values[link_entry(penalty, inverse, j, a, b)];
      });
    });
    if (part.roots.empty() || kept[penalty.first] == 0) continue;
    const Index last = part.roots[0].rows() - 1;
    Vector image(last + 1);
    for (Index site = 0; site < penalty.levels; ++site) {
      const auto root = part.roots[0].col(site);
      image = -Vector::Unit(last + 1, last) / root[last];
      for_pairs(*penalty.markov, pair_entries(penalty, inverse), site,
                [&](Index j, Index k, Index entry) {
                  image[j] += inverse.values[entry] * root[k];
                  if (j != k) image[k] += inverse.values[entry] * root[j];
                });
      for_root_slopes(penalty, settings_, [&](Index hyperparameter, Index k, double multiple) {
        out[hyperparameter] += 2 * multiple * image.dot(part.roots[k].col(site));
      });
    }
  }
  return out;
}

Matrix Precision::pulls(const VectorIn& beta) const {
  Matrix out = Matrix::Zero(settings_ + terms_, beta.size());
  for (const Part& part : parts_) {
    const Penalty& penalty = *part.penalty;
    for_slopes(part, [&](Index hyperparameter, Index i, Index j, double slope) {
      for (Index level = 0; level < penalty.levels; ++level) {
        const Index first = penalty.place(level, 0);
        out(hyperparameter, first + i) -= slope * level_weight(penalty, level, j) * beta[first + j];
        if (i != j) out(hyperparameter, first + j) -= slope * beta[first + i];
      }
      for_links(penalty, j, [&](Index a, Index b, double entry) {
        out(hyperparameter, penalty.place(a, j)) -= slope * entry * beta[penalty.place(b, j)];
        out(hyperparameter, penalty.place(b, j)) -= slope * entry * beta[penalty.place(a, j)];
      });
    });
    for (Index site = 0; !part.roots.empty() && site < penalty.levels; ++site) {
      const double white = innovation(penalty, part.roots[0], site, beta);
      for_root_slopes(penalty, settings_, [&](Index hyperparameter, Index k, double multiple) {
        const double moved = innovation(penalty, part.roots[k], site, beta);
        for_neighbours(penalty, site, [&](Index j, Index place) {
          out(hyperparameter, place) -=
              multiple * (part.roots[k](j, site) * white + part.roots[0](j, site) * moved);
        });
      });
    }
  }
  return out;
}

Matrix Precision::whiten(Matrix pulls, const VectorIn& beta) const {
  Matrix out = pulls * (ridge_.array() > 0).select(ridge_.array().rsqrt(), 0).matrix().asDiagonal();
  for (const Part& part : parts_) {
    const Penalty& penalty = *part.penalty;
    // On a linked column each pull is a multiple of Q beta, so one number stands for it.
    for (Index j = 0; j < part.ridge.size(); ++j) {
      if (penalty.structure_of(j) == nullptr || penalty.structure->links.empty()) continue;
      double squares = part.ridge[j] * link_squares(penalty, j, beta);
      Vector along = Vector::Zero(pulls.rows());
      for (Index level = 0; level < penalty.levels; ++level) {
        const Index place = penalty.place(level, j);
        squares += ridge_[place] * beta[place] * beta[place];
        along += beta[place] * pulls.col(place);
        out.col(place).setZero();
      }
      if (squares > 0) out.col(penalty.first + j) = along / std::sqrt(squares);
    }
    for (Index site = penalty.levels - 1; !part.roots.empty() && site >= 0; --site) {
      const auto root = part.roots[0].col(site);
      const Index own = penalty.first + site * penalty.step;
      out.col(own) = pulls.col(own) / root[root.size() - 1];
      for_neighbours(penalty, site,
                     [&](Index j, Index place) { pulls.col(place) -= root[j] * out.col(own); });
    }
  }
  return out;
}

}  // namespace basisreg
