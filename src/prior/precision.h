// The prior precision Q of all coefficients, and its derivatives in the hyperparameters: first the
// settings, and then the log of each term's lambda.
#ifndef BASISREG_PRIOR_PRECISION_H
#define BASISREG_PRIOR_PRECISION_H

#include <vector>

#include "linalg/arrow.h"
#include "linalg/types.h"
#include "prior/markov.h"
#include "prior/structure.h"

namespace basisreg {

// Some numbers that are either held, or are the search's settings from `first` on.
struct Settable {
  Vector held;
  Index first = -1;

  Vector at(const VectorIn& settings) const {
    return first < 0 ? held : Vector(settings.segment(first, held.size()));
  }
};

// The prior of one block of coefficients, which each level of a group repeats.
struct Penalty {
  Index term = -1;  // Whose lambda applies. With none, the block is free.
  // Column j has a ridge of lambda times weights(j, ) times 1 and then the ratios. Empty for ones.
  Matrix weights;
  Settable log_ratios;
  // Correlated effects are a unit lower triangle times independent ones. It has these below its
  // diagonal, column by column, and then zeros. The design applies it, but moving it is the same as
  // turning the precision.
  Settable loadings;
  const LevelStructure* structure =
      nullptr;  // Over the levels, for each column from `structured` on.
  Index structured = 0;
  const Markov* markov = nullptr;  // Over the levels, of one coefficient each.
  Settable markov_settings;

  // Where it lies. Level l has `size` places from first + l * step, which are in node `node` + l
  // unless that is -1.
  Index size = 0;
  Index levels = 1;
  Index first = 0;
  Index step = 0;
  Index node = -1;

  bool is_free(Index j) const {
    return term < 0 || (weights.size() > 0 && weights.row(j).sum() == 0);
  }

  const LevelStructure* structure_of(Index j) const {
    return j >= structured ? structure : nullptr;
  }
  Index place(Index level, Index j) const { return first + level * step + j; }

  // Calls visit(column, place) for each coefficient.
  template <typename Visit>
  void for_places(const Visit& visit) const {
    for (Index level = 0; level < levels; ++level) {
      for (Index j = 0; j < size; ++j) visit(j, place(level, j));
    }
  }
};

Matrix mixing_matrix(const VectorIn& loadings, Index size);

class Precision {
 public:
  Precision() = default;
  Precision(const std::vector<Penalty>& penalties, const VectorIn& settings, const VectorIn& lambda,
            Index size);

  // The diagonal of Q, but 0 under a Markov prior.
  const Vector& ridge() const { return ridge_; }
  void add_to(Arrow& a) const;
  double squares(const VectorIn& beta) const;
  // Over the places that are `kept`.
  double log_det(const Vector& kept) const;

  // For each hyperparameter, the derivative of log|H| - log|Q| through Q, given H's inverse.
  Vector traces(const Arrow& inverse, const Vector& kept) const;
  // A row for each: -dQ beta.
  Matrix pulls(const VectorIn& beta) const;
  // Rows whose inner products are those of some pulls at beta in the inverse of Q.
  Matrix whiten(Matrix pulls, const VectorIn& beta) const;

 private:
  struct Part {
    const Penalty* penalty;
    double lambda;
    Vector ratios;  // With a first 1.
    Vector ridge;   // On each column, before any structure.
    Matrix mixing;
    std::vector<Matrix> roots;  // Of a Markov prior, with lambda.
  };

  // Calls visit(hyperparameter, i, j, value) for each entry of one level's dQ with i >= j.
  template <typename Visit>
  void for_slopes(const Part& part, const Visit& visit) const;

  std::vector<Part> parts_;
  Index settings_ = 0;
  Index terms_ = 0;
  Vector ridge_;
};

}  // namespace basisreg

#endif
