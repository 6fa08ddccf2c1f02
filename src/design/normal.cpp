#include "design/normal.h"

#include <algorithm>

#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

double product_flops(const std::vector<Sheet>& sheets) {
  double flops = 0;
  for (const Sheet& sheet : sheets) {
    flops += 2 * static_cast<double>(sheet.values.size() * sheet.values.cols());
  }
  return flops / static_cast<double>(std::max<std::size_t>(sheets.size(), 1));
}

Matrix own_gram(const Sheet& sheet) {
  return product(view(sheet.values).t(), view(sheet.gram_values()), kLowerResult);
}

bool consecutive(const Indices& columns) {
  return !columns.empty() &&
         columns.back() - columns.front() + 1 == static_cast<Index>(columns.size());
}

}  // namespace

bool renew_request(const Problem& problem, const Block& block, const Shapes& shapes,
                   const Vector& least, Request& last) {
  // What a prior dropped stays negligible until lambda has fallen by about this factor.
  constexpr double kResolutionRoom = 30;
  const Index anchors = shapes.anchor.size() > 0 ? block.settings : 0;
  const Request request{shapes.settings.segment(block.first_setting, block.settings),
                        shapes.anchor.segment(anchors > 0 ? block.first_setting : 0, anchors),
                        block.term < 0 ? 1 : least[block.term] / problem.weight};
  const bool serves = last.resolution > 0 && last.settings == request.settings &&
                      last.anchor.size() == anchors && last.anchor == request.anchor &&
                      last.resolution < kResolutionRoom * request.resolution;
  if (!serves) last = request;
  return !serves;
}

Normal::Normal(Problem& problem)
    : problem_(problem), held_(problem.carriers.size()), sheets_(problem.carriers.size()) {
  for (std::size_t c = 0; c < held_.size(); ++c) held_[c].resize(problem.carriers[c].blocks.size());
}

Prepared Normal::assemble(const Shapes& shapes, const Vector& least) {
  for (std::size_t c = 0; c < held_.size(); ++c) {
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Block& block = problem_.carriers[c].blocks[b];
      Held& held = held_[c][b];
      const bool settled = held.current && block.settings == 0 && !block.prior->has_covariance();
      if (settled) continue;
      if (!renew_request(problem_, block, shapes, least, held.request) && held.current) continue;
      assembled_ = false;
      const Built built = block.prior->build(held.request, held.basis);
      held.current = built == Built::kDone;
      if (!held.current) return {built, block.term};
    }
  }
  if (assembled_) return {};
  lay_out();
  for (std::size_t c = 0; c < held_.size(); ++c) {
    fill_sheets(c);
    // Products are made side by side, and added in order.
    constexpr Index kBatch = 16;
    const std::vector<Sheet>& sheets = sheets_[c];
    const auto count = static_cast<Index>(sheets.size());
    const double flops = product_flops(sheets);
    std::vector<Matrix> parts(kBatch);
    for (Index first = 0; first < count; first += kBatch) {
      const Index size = std::min(kBatch, count - first);
      parallel_for(size, flops, [&](Index i) { parts[i] = own_gram(sheets[first + i]); });
      for (Index i = 0; i < size; ++i) {
        gram_.add(sheets[first + i].panel->level, sheets[first + i].columns, parts[i]);
      }
    }
  }
  add_cross();
  assembled_ = true;
  return {};
}

void Normal::lay_out() {
  owners_.clear();
  earlier_.clear();
  Layout layout{0, 0, problem_.levels};
  for (std::size_t c = 0; c < held_.size(); ++c) {
    earlier_.push_back(static_cast<Index>(owners_.size()));
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Block& block = problem_.carriers[c].blocks[b];
      const Index size = held_[c][b].basis.size * (block.local ? 1 : block.copies);
      held_[c][b].first = static_cast<Index>(owners_.size());
      owners_.insert(owners_.end(), size, block.term);
      (block.local ? layout.local : layout.global) += size;
    }
  }
  gram_.reset(layout);
}

void Normal::fill_sheets(std::size_t c) {
  const Carrier& carrier = problem_.carriers[c];
  sheets_[c].resize(carrier.panels.size());
  const auto fill = [&](Index p) {
    Sheet& sheet = sheets_[c][p];
    const Panel& panel = carrier.panels[p];
    sheet.panel = &panel;
    sheet.columns.clear();
    sheet.starts.assign(1, 0);
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Held& held = held_[c][b];
      const Index copy = carrier.blocks[b].local ? 0 : panel.copies[b];
      for (const Index j : held.basis.pieces[panel.run].columns) {
        sheet.columns.push_back(held.first + copy * held.basis.size + j);
      }
      sheet.starts.push_back(static_cast<Index>(sheet.columns.size()));
    }
    sheet.values.resize(panel.size, sheet.starts.back());
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Matrix& values = held_[c][b].basis.pieces[panel.run].values;
      sheet.values.middleCols(sheet.starts[b], values.cols()) = values;
    }
    if (carrier.scale.size() > 0) {
      sheet.values.array().colwise() *= carrier.scale.segment(panel.first, panel.size).array();
    }
    if (panel.gram.size() > 0) sheet.weighted = product(view(panel.gram), view(sheet.values));
  };
  const auto size = static_cast<double>(carrier.panels[0].gram.size());
  parallel_for(static_cast<Index>(carrier.panels.size()), 2 * size * std::sqrt(size), fill);
}

void Normal::add_own(const Sheet& sheet, Arrow& to) const {
  to.add(sheet.panel->level, sheet.columns, own_gram(sheet));
}

template <typename Visit>
void Normal::for_seen_panels(std::size_t c, Visit visit) const {
  const Carrier& carrier = problem_.carriers[c];
  for (std::size_t p = 0; p < carrier.panels.size(); ++p) {
    const Index offset = carrier.panels[p].first - carrier.first;
    if (offset >= carrier.seen) break;
    if (!sheets_[c][p].columns.empty()) visit(p, carrier.first_seen + offset);
  }
}

void Normal::add_cross() {
  const View cross = problem_.cross;
  const Index above = problem_.carriers[0].nodes;
  const auto count = static_cast<Index>(held_.size());
  across_.setZero(cross.rows, earlier_.back());
  const double flops = static_cast<double>(cross.rows * cross.cols * earlier_.back()) /
                       static_cast<double>(count * count);
  parallel_for(count - 1, flops, [&](Index c) {
    const Index later = problem_.nodes() - problem_.carriers[c + 1].first;
    for_seen_panels(c, [&](std::size_t p, Index seen) {
      const Sheet& sheet = sheets_[c][p];
      const View link = cross.block(cross.rows - later, seen, later, sheet.panel->size);
      if (consecutive(sheet.columns)) {
        add_product(1, link, view(sheet.values),
                    across_.bottomRows(later).middleCols(sheet.columns[0], sheet.values.cols()));
        return;
      }
      const Matrix part = product(link, view(sheet.values));
      for (Index j = 0; j < part.cols(); ++j) {
        across_.col(sheet.columns[j]).tail(later) += part.col(j);
      }
    });
  });
  for (Index c = 1; c < count; ++c) {
    for (const Sheet& sheet : sheets_[c]) {
      const Panel& panel = *sheet.panel;
      const Matrix part =
          product(view(across_).block(panel.first - above, 0, panel.size, earlier_[c]).t(),
                  view(sheet.values));
      for (Index j = 0; j < part.cols(); ++j) {
        Eigen::Map<Vector>(gram_.column(panel.level, sheet.columns[j]), part.rows()) += part.col(j);
      }
    }
  }
}

Vector Normal::times(const Vector& beta) const {
  Vector out = Vector::Zero(problem_.nodes());
  const auto axpy = kernels().axpy;
  for (const std::vector<Sheet>& sheets : sheets_) {
    for (const Sheet& sheet : sheets) {
      const Panel& panel = *sheet.panel;
      for (Index j = 0; j < sheet.values.cols(); ++j) {
        axpy(panel.size, beta[gram_.layout.place(panel.level, sheet.columns[j])],
             &sheet.values(0, j), &out[panel.first]);
      }
    }
  }
  return out;
}

Matrix Normal::transpose_times(const MatrixIn& u) const {
  Matrix out = Matrix::Zero(gram_.layout.size(), u.cols());
  for (const std::vector<Sheet>& sheets : sheets_) {
    for (const Sheet& sheet : sheets) {
      const Panel& panel = *sheet.panel;
      // A level of a random intercept is one row, for which a product is mostly overhead.
      for (Index k = 0; panel.size == 1 && k < u.cols(); ++k) {
        for (Index j = 0; j < sheet.values.cols(); ++j) {
          out(gram_.layout.place(panel.level, sheet.columns[j]), k) +=
              sheet.values(0, j) * u(panel.first, k);
        }
      }
      if (panel.size == 1) continue;
      const Matrix part =
          product(view(sheet.values).t(), view(u.middleRows(panel.first, panel.size)));
      for (Index j = 0; j < part.rows(); ++j) {
        out.row(gram_.layout.place(panel.level, sheet.columns[j])) += part.row(j);
      }
    }
  }
  return out;
}

// The steps of assemble() in reverse. Where all levels share a panel's values, the share of the
// later carriers is summed into the first level's.
Normal::Panels Normal::sensitivities(const Arrow& inverse) const {
  const View cross = problem_.cross;
  const Index above = problem_.carriers[0].nodes;
  const auto count = static_cast<Index>(held_.size());
  Panels out(count);
  Matrix back = Matrix::Zero(across_.rows(), across_.cols());
  for (Index c = 0; c < count; ++c) {
    out[c].resize(sheets_[c].size());
    parallel_for(static_cast<Index>(out[c].size()), product_flops(sheets_[c]), [&](Index p) {
      const Sheet& sheet = sheets_[c][p];
      const Panel& panel = *sheet.panel;
      out[c][p] =
          product(view(sheet.gram_values()), view(inverse.gather(panel.level, sheet.columns)));
      if (earlier_[c] == 0) return;
      Matrix beside(earlier_[c], sheet.values.cols());
      for (Index j = 0; j < beside.cols(); ++j) {
        beside.col(j) =
            Eigen::Map<const Vector>(inverse.column(panel.level, sheet.columns[j]), earlier_[c]);
      }
      const Index row = panel.first - above;
      add_product(1, view(across_).block(row, 0, panel.size, earlier_[c]), view(beside), out[c][p]);
      add_product(1, view(sheet.values), view(beside).t(),
                  back.block(row, 0, panel.size, earlier_[c]));
    });
  }
  const double flops = static_cast<double>(cross.rows * cross.cols * earlier_.back()) /
                       static_cast<double>(count * count);
  parallel_for(count - 1, flops, [&](Index c) {
    const std::vector<Block>& blocks = problem_.carriers[c].blocks;
    const auto moves = [](const Block& block) { return block.settings > 0; };
    if (std::none_of(blocks.begin(), blocks.end(), moves)) return;
    const Index later = problem_.nodes() - problem_.carriers[c + 1].first;
    for_seen_panels(c, [&](std::size_t p, Index seen) {
      const Sheet& sheet = sheets_[c][p];
      const View link = cross.block(cross.rows - later, seen, later, sheet.panel->size);
      if (consecutive(sheet.columns)) {
        const auto part = back.bottomRows(later).middleCols(sheet.columns[0], sheet.values.cols());
        add_product(1, link.t(), view(part), out[c][p]);
      } else {
        add_product(1, link.t(), view(select_columns(back.bottomRows(later), sheet.columns)),
                    out[c][p]);
      }
    });
  });
  return out;
}

std::vector<ColumnSlope> Normal::slopes(const Arrow& inverse, const Vector& beta, const Vector& a) {
  const Panels sensitive = sensitivities(inverse);
  const Kernels& simd = kernels();
  std::vector<ColumnSlope> out(problem_.settings);
  for (std::size_t c = 0; c < held_.size(); ++c) {
    const Carrier& carrier = problem_.carriers[c];
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Block& block = carrier.blocks[b];
      for (Index j = 0; j < block.settings; ++j) {
        std::vector<Matrix> pieces = block.prior->differentiate(j, held_[c][b].basis);
        ColumnSlope& slope = out[block.first_setting + j];
        slope = {0, 0, Vector::Zero(carrier.nodes), Vector::Zero(beta.size())};
        for (std::size_t p = 0; p < sheets_[c].size(); ++p) {
          const Sheet& sheet = sheets_[c][p];
          const Panel& panel = *sheet.panel;
          Matrix& values = pieces[panel.run];
          if (carrier.scale.size() > 0) {
            values.array().colwise() *= carrier.scale.segment(panel.first, panel.size).array();
          }
          for (Index k = 0; k < values.cols(); ++k) {
            const Index column = sheet.starts[b] + k;
            const Index place = gram_.layout.place(panel.level, sheet.columns[column]);
            slope.trace += 2 * simd.dot(panel.size, &values(0, k), &sensitive[c][p](0, column));
            slope.growth +=
                2 * simd.dot(panel.size, &values(0, k), &sheet.gram_values()(0, column));
            simd.axpy(panel.size, beta[place], &values(0, k),
                      &slope.moved[panel.first - carrier.first]);
            slope.pulled[place] += simd.dot(panel.size, &values(0, k), &a[panel.first]);
          }
        }
      }
    }
  }
  return out;
}

}  // namespace basisreg
