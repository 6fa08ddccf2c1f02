#include "prior/prior.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace basisreg {
namespace {

Matrix piece_values(const Runs& runs, Index run, const MatrixIn& by_node, const Indices& columns) {
  Matrix out(runs.size(run), static_cast<Index>(columns.size()));
  const Index* nodes = runs.order.data() + runs.starts[run];
  for (Index j = 0; j < out.cols(); ++j) {
    const double* from = by_node.col(columns[j]).data();
    for (Index i = 0; i < out.rows(); ++i) out(i, j) = from[nodes[i]];
  }
  return out;
}

// Cuts columns into pieces, each without the columns that are negligible on its run.
void cut(const Runs& runs, const MatrixIn& by_node, double negligible, Basis& out) {
  out.size = by_node.cols();
  out.pieces.assign(runs.count(), {});
  for (Index run = 0; run < runs.count(); ++run) {
    Piece& piece = out.pieces[run];
    const auto first = runs.order.begin() + runs.starts[run];
    for (Index j = 0; j < by_node.cols(); ++j) {
      const auto matters = [&](Index node) { return std::abs(by_node(node, j)) > negligible; };
      if (std::any_of(first, first + runs.size(run), matters)) piece.columns.push_back(j);
    }
    piece.values = piece_values(runs, run, by_node, piece.columns);
  }
}

class Fixed final : public Prior {
 public:
  Fixed(const Runs& runs, const MatrixIn& columns) { cut(runs, columns, 0, basis_); }
  Built build(const Request& /*request*/, Basis& out) override {
    out = basis_;
    return Built::kDone;
  }
  std::vector<Matrix> differentiate(Index /*j*/, const Basis& /*basis*/) override { return {}; }

 private:
  Basis basis_;
};

class FixedCovariance final : public Prior {
 public:
  FixedCovariance(const Runs& runs, const MatrixIn& covariance)
      : covariance_(runs.sorted(runs.sorted(covariance).transpose())) {}
  Built build(const Request& /*request*/, Basis& /*out*/) override { return Built::kNotLowRank; }
  std::vector<Matrix> differentiate(Index /*j*/, const Basis& /*basis*/) override { return {}; }
  bool has_covariance() const override { return true; }
  void covariance(const Request& /*request*/, Matrix& out) override { out = covariance_; }

 private:
  Matrix covariance_;
};

class Hosted final : public Prior {
 public:
  Hosted(Runs runs, Columnist columns, Index most)
      : runs_(std::move(runs)), columns_(std::move(columns)), most_(most) {}

  Built build(const Request& request, Basis& out) override {
    const Matrix columns = columns_(request, -1);
    // The limit is on what the search adds, not on the size that the user asked for.
    if (!started_) most_ = std::max(most_, columns.cols());
    started_ = true;
    if (columns.cols() > most_) return Built::kTooLarge;
    request_ = request;
    // The columns of a reduced problem carry the roots of the weights, which may have any units.
    const double size = columns.size() > 0 ? std::min(columns.cwiseAbs().maxCoeff(), 1.0) : 1;
    cut(runs_, columns, size * negligible_value(request), out);
    return Built::kDone;
  }

  std::vector<Matrix> differentiate(Index j, const Basis& basis) override {
    const Matrix slopes = columns_(request_, j);
    std::vector<Matrix> out;
    out.reserve(basis.pieces.size());
    for (Index run = 0; run < runs_.count(); ++run) {
      out.push_back(piece_values(runs_, run, slopes, basis.pieces[run].columns));
    }
    return out;
  }

 private:
  Runs runs_;
  Columnist columns_;
  Index most_;
  bool started_ = false;
  Request request_;
};

}  // namespace

Matrix Runs::sorted(const MatrixIn& by_node) const {
  Matrix out(static_cast<Index>(order.size()), by_node.cols());
  for (Index j = 0; j < out.cols(); ++j) {
    for (Index i = 0; i < out.rows(); ++i) out(i, j) = by_node(order[i], j);
  }
  return out;
}

double negligible_value(const Request& request) {
  constexpr double kScoreError = 1e-3;
  constexpr double kPolishedError = 1e-8;
  const bool polished = request.anchor.size() == 0 && request.settings.size() == 1;
  return (polished ? kPolishedError : kScoreError) * std::sqrt(std::min(request.resolution, 1.0));
}

std::unique_ptr<Prior> fixed_prior(const Runs& runs, const MatrixIn& columns) {
  return std::make_unique<Fixed>(runs, columns);
}

std::unique_ptr<Prior> fixed_covariance(const Runs& runs, const MatrixIn& covariance) {
  return std::make_unique<FixedCovariance>(runs, covariance);
}

std::unique_ptr<Prior> host_prior(const Runs& runs, Columnist columns, Index most) {
  return std::make_unique<Hosted>(runs, std::move(columns), most);
}

}  // namespace basisreg
