#include "design/ties.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "linalg/runtime.h"
#include "linalg/sort.h"

namespace basisreg {
namespace {

// So many distinct inputs give the scatter within ties to a few per cent.
constexpr Index kCapacity = 4096;
constexpr Index kHashedRows = 1024;
constexpr double kHashes = 0x1p53;
constexpr Index kLeading = 3;  // The rows of an entry before its means.

// One round of the finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t hash, std::uint64_t bits) {
  hash = (hash ^ bits ^ (bits >> 32)) * 0xbf58476d1ce4e5b9U;
  return hash ^ (hash >> 29);
}

class Table {
 public:
  Table(Index responses, Index rows)
      : responses_(responses), entries_(kLeading + 2 * responses, std::min(rows, kCapacity) + 1) {
    Index slots = 16;
    while (slots < 3 * entries_.cols()) slots *= 2;
    slots_.assign(slots, -1);
  }

  double ceiling() const { return share_ * kHashes; }

  // Welford's update, for a group of rows. `squares` may be null for a single row.
  void add(double hash, double count, double weight, const double* means, const double* squares) {
    int& slot = find(hash);
    if (slot < 0) {
      slot = static_cast<int>(size_++);
      entries_.col(slot).setZero();
      entries_(0, slot) = hash;
    }
    double* entry = &entries_(0, slot);
    const double share = weight / (entry[2] + weight);
    for (Index r = 0; r < responses_; ++r) {
      const double gap = means[r] - entry[kLeading + r];
      entry[kLeading + r] += share * gap;
      entry[kLeading + responses_ + r] +=
          entry[2] * share * gap * gap + (squares == nullptr ? 0 : squares[r]);
    }
    entry[1] += count;
    entry[2] += weight;
    while (size_ > kCapacity) thin(share_ / 2);
  }

  void add(const TieTable& other) {
    if (other.share < share_) thin(other.share);
    for (Index j = 0; j < other.entries.cols(); ++j) {
      const double* entry = &other.entries(0, j);
      if (entry[0] >= ceiling()) continue;
      add(entry[0], entry[1], entry[2], entry + kLeading, entry + kLeading + responses_);
    }
  }

  TieTable result() const { return {share_, entries_.leftCols(size_)}; }

 private:
  int& find(double hash) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = static_cast<std::size_t>(static_cast<std::int64_t>(hash)) & mask;
    while (slots_[at] >= 0 && entries_(0, slots_[at]) != hash) at = (at + 1) & mask;
    return slots_[at];
  }

  void thin(double share) {
    share_ = share;
    std::fill(slots_.begin(), slots_.end(), -1);
    Index kept = 0;
    for (Index j = 0; j < size_; ++j) {
      entries_.col(kept) = entries_.col(j);
      kept += static_cast<Index>(entries_(0, j) < ceiling());
    }
    size_ = kept;
    for (Index j = 0; j < size_; ++j) find(entries_(0, j)) = static_cast<int>(j);
  }

  Index responses_;
  Matrix entries_;
  std::vector<int> slots_;
  Index size_ = 0;
  double share_ = 1;
};

// The hashes of up to kHashedRows rows, yet to be finished.
void mix_rows(const Keys& keys, Index first, Index rows, std::uint64_t* hashes) {
  std::fill(hashes, hashes + rows, 0x9e3779b97f4a7c15U);
  const auto bits = [first](const double* column, Index i) {
    const double value = column[first + i] + 0.0;  // One zero, not two.
    std::uint64_t out = 0;
    std::memcpy(&out, &value, sizeof out);
    return out;
  };
  for (const double* column : keys.numbers) {
    for (Index i = 0; i < rows; ++i) hashes[i] = mix(hashes[i], bits(column, i));
  }
  for (const int* column : keys.labels) {
    for (Index i = 0; i < rows; ++i) hashes[i] = mix(hashes[i], column[first + i]);
  }
}

std::int64_t finish_hash(std::uint64_t hash) {
  return static_cast<std::int64_t>((hash * 0x94d049bb133111ebU) >> 11);
}

}  // namespace

void hash_rows(const Keys& keys, Index first, Index count, double* out) {
  std::uint64_t hashes[kHashedRows];
  for (Index start = 0; start < count; start += kHashedRows) {
    const Index rows = std::min(kHashedRows, count - start);
    mix_rows(keys, first + start, rows, hashes);
    for (Index i = 0; i < rows; ++i) out[start + i] = static_cast<double>(finish_hash(hashes[i]));
  }
}

TieTable tabulate_ties(const Keys& keys, const Columns& responses) {
  const Index stripes = responses.rows > 64 * kCapacity ? 2 : 1;
  const Index length = count_blocks(responses.rows, stripes);
  std::vector<TieTable> tables(stripes);
  parallel_for(stripes, 20.0 * static_cast<double>(length), [&](Index stripe) {
    Table table(responses.count(), length);
    std::uint64_t hashes[kHashedRows];
    int sampled[kHashedRows];
    Vector y(responses.count());
    const Index last = std::min(responses.rows, (stripe + 1) * length);
    for (Index first = stripe * length; first < last; first += kHashedRows) {
      const Index rows = std::min(kHashedRows, last - first);
      mix_rows(keys, first, rows, hashes);
      // Which rows are sampled cannot be foreseen, so they are listed without a branch.
      const auto ceiling = static_cast<std::int64_t>(table.ceiling());
      int count = 0;
      for (int i = 0; i < rows; ++i) {
        sampled[count] = i;
        count += static_cast<int>(finish_hash(hashes[i]) < ceiling);
      }
      for (int k = 0; k < count; ++k) {
        const Index i = sampled[k];
        const auto hash = static_cast<double>(finish_hash(hashes[i]));
        if (hash >= table.ceiling()) continue;
        for (Index r = 0; r < y.size(); ++r) {
          const Column& column = responses.columns[r];
          y[r] = (column.data[first + i] - column.shift) * column.factor;
        }
        const double weight = responses.weights == nullptr ? 1 : responses.weights[first + i];
        table.add(hash, 1, weight, y.data(), nullptr);
      }
    }
    tables[stripe] = table.result();
  });
  return stripes == 1 ? tables[0] : merge_ties(tables[0], tables[1]);
}

TieTable merge_ties(const TieTable& a, const TieTable& b) {
  Table table((a.entries.rows() - kLeading) / 2, a.entries.cols() + b.entries.cols());
  table.add(a);
  table.add(b);
  return table.result();
}

Vector least_bends(const MatrixIn& entries, Index responses, Index kept) {
  const Index first = (entries.rows() + kLeading) / 2 - responses;
  Indices order(entries.cols());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) {
    for (Index i = kLeading; i < first; ++i) {
      if (entries(i, a) != entries(i, b)) return entries(i, a) < entries(i, b);
    }
    return entries(0, a) < entries(0, b);
  });
  Vector out(responses);
  Vector bends(entries.cols() - 2);
  for (Index r = 0; r < responses; ++r) {
    const auto mean = [&](Index j) { return entries(first + r, order[j]); };
    for (Index j = 0; j < bends.size(); ++j) {
      const double bend = (mean(j + 2) - mean(j + 1)) - (mean(j + 1) - mean(j));
      bends[j] = bend * bend / 6;
    }
    out[r] = sorted(bends).head(kept).sum();
  }
  return out;
}

}  // namespace basisreg
