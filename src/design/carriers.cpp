#include "design/carriers.h"

namespace basisreg {

void Cells::add_gram_times(std::size_t c, const MatrixIn& u, MatrixOut out) const {
  const Carrier& own = carriers[c];
  for (const Panel& panel : own.panels) {
    const auto part = u.middleRows(panel.first - own.first, panel.size);
    if (panel.gram.size() == 0) {
      out.middleRows(panel.first, panel.size) += part;
    } else {
      add_product(1, view(panel.gram), view(part), out.middleRows(panel.first, panel.size));
    }
  }
  const Index above = carriers[0].nodes;
  // The block of `cross` between two carriers, or two runs of them, for one level or all.
  const auto link = [&](Index row, Index rows, Index column, Index columns) {
    return cross.block(row - above, column, rows, columns);
  };
  const Index after = own.first + own.nodes;
  Index global = 0;
  for (std::size_t t = 0; t < carriers.size(); ++t) {
    const Carrier& other = carriers[t];
    if (t < c && !other.local) global += other.nodes;
    if (t == c || !own.local || !other.local) continue;
    for (Index level = 0; level < levels; ++level) {
      const Index mine = level * own.seen;
      const Index theirs = other.first + level * other.seen;
      add_product(1,
                  t > c ? link(theirs, other.seen, own.first_seen, own.seen)
                        : link(own.first + mine, own.seen, other.first_seen, other.seen).t(),
                  view(u.middleRows(mine, own.seen)), out.middleRows(theirs, other.seen));
    }
  }
  if (global > 0) {
    add_product(1, link(own.first, own.nodes, 0, global).t(), view(u), out.topRows(global));
  }
  if (!own.local && after < nodes()) {
    add_product(1, link(after, nodes() - after, own.first_seen, own.seen), view(u),
                out.bottomRows(nodes() - after));
  }
}

}  // namespace basisreg
