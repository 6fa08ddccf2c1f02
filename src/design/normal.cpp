#include "design/normal.h"

#include <algorithm>
#include <utility>

#include "linalg/product.h"
#include "linalg/runtime.h"
#include "linalg/simd.h"

namespace basisreg {
namespace {

// The symmetric matrix of some columns, which increase.
Matrix gather_columns(const Arrow& a, Index level, const Indices& columns) {
  const auto count = static_cast<Index>(columns.size());
  Matrix out(count, count);
  for (Index j = 0; j < count; ++j) {
    const double* from = a.values.data() + a.column(level, columns[j]);
    for (Index i = 0; i <= j; ++i) out(i, j) = out(j, i) = from[columns[i]];
  }
  return out;
}

bool consecutive(const Indices& columns) {
  return !columns.empty() &&
         columns.back() - columns.front() + 1 == static_cast<Index>(columns.size());
}

}  // namespace

double CellDesign::product_flops(const std::vector<Sheet>& sheets) {
  double flops = 0;
  for (const Sheet& sheet : sheets) {
    flops += 2 * static_cast<double>(sheet.values.size() * sheet.values.cols());
  }
  return flops / static_cast<double>(std::max<std::size_t>(sheets.size(), 1));
}

CellDesign::CellDesign(Cells cells)
    : cells_(std::move(cells)),
      weighted_y_(Matrix::Zero(cells_.nodes(), cells_.y.cols())),
      graph_(std::make_shared<Graph>(cells_.carriers.back().local ? cells_.levels : 0,
                                     std::vector<std::pair<int, int>>())),
      held_(cells_.carriers.size()),
      sheets_(cells_.carriers.size()) {
  for (std::size_t c = 0; c < held_.size(); ++c) held_[c].resize(cells_.carriers[c].blocks.size());
  cells_.add_gram_times(0, cells_.y, weighted_y_);
}

Prepared CellDesign::prepare(const Shapes& shapes, const Vector& least) {
  settings_ = shapes.settings.size();
  for (std::size_t c = 0; c < held_.size(); ++c) {
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Block& block = cells_.carriers[c].blocks[b];
      Held& held = held_[c][b];
      const bool settled = held.current && block.settings == 0 && !block.prior->has_covariance();
      if (settled) continue;
      const double resolution = block.term < 0 ? 1 : least[block.term] / cells_.weight;
      const bool renewed =
          renew_request(shapes, block.first_setting, block.settings, resolution, held.request);
      if (!renewed && held.current) continue;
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
    add_own(c);
  }
  add_cross();
  assembled_ = true;
  return {};
}

void CellDesign::lay_out() {
  penalties_.clear();
  earlier_.clear();
  Index global = 0;
  Index local = 0;
  for (std::size_t c = 0; c < held_.size(); ++c) {
    earlier_.push_back(global + local);
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Block& block = cells_.carriers[c].blocks[b];
      Penalty& penalty = penalties_.emplace_back();
      penalty.term = block.term;
      penalty.size = penalty.step = held_[c][b].basis.size;
      penalty.first = held_[c][b].first = global + local;
      penalty.levels = block.copies;
      penalty.node = block.local ? 0 : -1;
      (block.local ? local : global) += penalty.size * (block.local ? 1 : block.copies);
    }
  }
  for (Penalty& penalty : penalties_) penalty.step = penalty.node < 0 ? penalty.step : local;
  gram_ = Arrow(std::make_shared<Layout>(global, Indices(graph_->nodes(), local), graph_));
}

void CellDesign::fill_sheets(std::size_t c) {
  const Carrier& carrier = cells_.carriers[c];
  sheets_[c].resize(carrier.panels.size());
  const auto fill = [&](Index p) {
    Sheet& sheet = sheets_[c][p];
    const Panel& panel = carrier.panels[p];
    sheet.panel = &panel;
    sheet.columns.clear();
    sheet.starts.assign(1, 0);
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Held& held = held_[c][b];
      const Index copy = carrier.blocks[b].local ? 0 : panel.copy;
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
    if (panel.gram.size() > 0) sheet.weighted = product(view(panel.gram), view(sheet.values));
  };
  const auto size = static_cast<double>(carrier.panels[0].gram.size());
  parallel_for(static_cast<Index>(carrier.panels.size()), 2 * size * std::sqrt(size), fill);
}

// Products are made side by side, and added in order.
void CellDesign::add_own(std::size_t c) {
  constexpr Index kBatch = 16;
  const std::vector<Sheet>& sheets = sheets_[c];
  const auto count = static_cast<Index>(sheets.size());
  const double flops = product_flops(sheets);
  std::vector<Matrix> parts(kBatch);
  for (Index first = 0; first < count; first += kBatch) {
    const Index size = std::min(kBatch, count - first);
    parallel_for(size, flops, [&](Index k) {
      const Sheet& sheet = sheets[first + k];
      parts[k] = product(view(sheet.values).t(), view(sheet.gram_values()), kLowerResult);
    });
    for (Index k = 0; k < size; ++k) {
      const Sheet& sheet = sheets[first + k];
      for (Index j = 0; j < parts[k].cols(); ++j) {
        double* to = gram_.values.data() + gram_.column(sheet.panel->level, sheet.columns[j]);
        for (Index i = 0; i <= j; ++i) to[sheet.columns[i]] += parts[k](j, i);
      }
    }
  }
}

template <typename Visit>
void CellDesign::for_seen_panels(std::size_t c, Visit visit) const {
  const Carrier& carrier = cells_.carriers[c];
  for (std::size_t p = 0; p < carrier.panels.size(); ++p) {
    const Index offset = carrier.panels[p].first - carrier.first;
    if (offset >= carrier.seen) break;
    if (!sheets_[c][p].columns.empty()) visit(p, carrier.first_seen + offset);
  }
}

void CellDesign::add_cross() {
  const View cross = cells_.cross;
  const Index above = cells_.carriers[0].nodes;
  const auto count = static_cast<Index>(held_.size());
  across_.setZero(cross.rows, earlier_.back());
  const double flops = static_cast<double>(cross.rows * cross.cols * earlier_.back()) /
                       static_cast<double>(count * count);
  parallel_for(count - 1, flops, [&](Index c) {
    const Index later = cells_.nodes() - cells_.carriers[c + 1].first;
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
        gram_.values.segment(gram_.column(panel.level, sheet.columns[j]), part.rows()) +=
            part.col(j);
      }
    }
  }
}

Vector CellDesign::residual(const Vector& beta, Index response) const {
  Vector out = Vector::Zero(cells_.nodes());
  out.head(cells_.y.rows()) = cells_.y.col(response);
  const auto axpy = kernels().axpy;
  for (const std::vector<Sheet>& sheets : sheets_) {
    for (const Sheet& sheet : sheets) {
      const Panel& panel = *sheet.panel;
      for (Index j = 0; j < sheet.values.cols(); ++j) {
        axpy(panel.size, -beta[gram_.layout->place(panel.level, sheet.columns[j])],
             &sheet.values(0, j), &out[panel.first]);
      }
    }
  }
  return out;
}

Vector CellDesign::weigh(const Vector& u) const {
  Vector out = Vector::Zero(u.size());
  for (std::size_t c = 0; c < cells_.carriers.size(); ++c) {
    cells_.add_gram_times(c, u.segment(cells_.carriers[c].first, cells_.carriers[c].nodes), out);
  }
  return out;
}

double CellDesign::loss(const Vector& beta, Index response) {
  const Vector left = residual(beta, response);
  return std::max(left.dot(weigh(left)), 0.0);
}

Matrix CellDesign::transpose_times(const MatrixIn& u) const {
  Matrix out = Matrix::Zero(gram_.layout->size(), u.cols());
  for (const std::vector<Sheet>& sheets : sheets_) {
    for (const Sheet& sheet : sheets) {
      const Panel& panel = *sheet.panel;
      const Matrix part =
          product(view(sheet.values).t(), view(u.middleRows(panel.first, panel.size)));
      for (Index j = 0; j < part.rows(); ++j) {
        out.row(gram_.layout->place(panel.level, sheet.columns[j])) += part.row(j);
      }
    }
  }
  return out;
}

// The steps of prepare() in reverse. Where all levels share a panel's values, the share of the
// later carriers is summed into the first level's.
CellDesign::Panels CellDesign::sensitivities(const Arrow& inverse) const {
  const View cross = cells_.cross;
  const Index above = cells_.carriers[0].nodes;
  const auto count = static_cast<Index>(held_.size());
  Panels out(count);
  Matrix back = Matrix::Zero(across_.rows(), across_.cols());
  for (Index c = 0; c < count; ++c) {
    out[c].resize(sheets_[c].size());
    parallel_for(static_cast<Index>(out[c].size()), product_flops(sheets_[c]), [&](Index p) {
      const Sheet& sheet = sheets_[c][p];
      const Panel& panel = *sheet.panel;
      out[c][p] = product(view(sheet.gram_values()),
                          view(gather_columns(inverse, panel.level, sheet.columns)));
      if (earlier_[c] == 0) return;
      Matrix beside(earlier_[c], sheet.values.cols());
      for (Index j = 0; j < beside.cols(); ++j) {
        beside.col(j) =
            inverse.values.segment(inverse.column(panel.level, sheet.columns[j]), earlier_[c]);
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
    const std::vector<Block>& blocks = cells_.carriers[c].blocks;
    const auto moves = [](const Block& block) { return block.settings > 0; };
    if (std::none_of(blocks.begin(), blocks.end(), moves)) return;
    const Index later = cells_.nodes() - cells_.carriers[c + 1].first;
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

DesignSlopes CellDesign::slopes(const Arrow& inverse, const Vector& beta, Index response,
                                bool settings) {
  if (!settings) return {settings_, beta.size()};
  const Panels sensitive = sensitivities(inverse);
  const Vector a = weigh(residual(beta, response));
  const Kernels& simd = kernels();
  DesignSlopes out(settings_, beta.size());
  Matrix moved = Matrix::Zero(cells_.nodes(), settings_);
  Matrix weighted = moved;
  for (std::size_t c = 0; c < held_.size(); ++c) {
    const Carrier& carrier = cells_.carriers[c];
    for (std::size_t b = 0; b < held_[c].size(); ++b) {
      const Block& block = carrier.blocks[b];
      for (Index j = block.first_setting; j < block.first_setting + block.settings; ++j) {
        const std::vector<Matrix> pieces =
            block.prior->differentiate(j - block.first_setting, held_[c][b].basis);
        for (std::size_t p = 0; p < sheets_[c].size(); ++p) {
          const Sheet& sheet = sheets_[c][p];
          const Panel& panel = *sheet.panel;
          const Matrix& values = pieces[panel.run];
          for (Index k = 0; k < values.cols(); ++k) {
            const Index column = sheet.starts[b] + k;
            const Index place = gram_.layout->place(panel.level, sheet.columns[column]);
            out.traces[j] += 2 * simd.dot(panel.size, &values(0, k), &sensitive[c][p](0, column));
            out.growth[j] +=
                2 * simd.dot(panel.size, &values(0, k), &sheet.gram_values()(0, column));
            simd.axpy(panel.size, beta[place], &values(0, k), &moved(panel.first, j));
            out.pulls(place, j) += simd.dot(panel.size, &values(0, k), &a[panel.first]);
          }
        }
        cells_.add_gram_times(c, moved.col(j).segment(carrier.first, carrier.nodes),
                              weighted.col(j));
      }
    }
  }
  out.gains = 2 * product(view(moved).t(), view(a));
  out.curvature = product(view(moved).t(), view(weighted));
  out.images = transpose_times(weighted);
  return out;
}

Description CellDesign::describe(const Vector& beta, Index response) {
  Index terms = 0;
  for (const Penalty& penalty : penalties_) terms = std::max(terms, penalty.term + 1);
  Description out{residual(beta, response), {}, {}, Vector::Zero(terms)};
  for (std::size_t c = 0; c < cells_.carriers.size(); ++c) {
    const std::vector<Block>& blocks = cells_.carriers[c].blocks;
    for (const Sheet& sheet : sheets_[c]) {
      for (std::size_t b = 0; b < blocks.size(); ++b) {
        if (blocks[b].term < 0) continue;
        const Index first = sheet.starts[b];
        Vector own(sheet.starts[b + 1] - first);
        for (Index j = 0; j < own.size(); ++j) {
          own[j] = beta[gram_.layout->place(sheet.panel->level, sheet.columns[first + j])];
        }
        const auto fitted = [&](const Matrix& values) {
          return Vector(product(view(values.middleCols(first, own.size())), view(own)));
        };
        out.spread[blocks[b].term] += fitted(sheet.values).dot(fitted(sheet.gram_values()));
      }
    }
  }
  return out;
}

}  // namespace basisreg
