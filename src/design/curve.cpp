#include "design/curve.h"

namespace basisreg {
namespace {

using FourMap = Eigen::Map<Four>;
using Square = Eigen::Map<Eigen::Matrix4d>;

// The Bernstein polynomials, without their binomial factors.
EIGEN_ALWAYS_INLINE Four bernstein(double t) {
  const double s = 1 - t;
  return {s * s * s, s * s * t, s * (t * t), t * (t * t)};
}

// A row for each B-spline of an interval: its multiples of those.
Eigen::Matrix4d bernstein_multiples(const Spline& spline, Index k) {
  Eigen::Matrix4d powers;
  powers << 1, 3, 3, 1, 0, 1, 2, 1, 0, 0, 1, 1, 0, 0, 0, 1;
  return spline.powers(k) * powers;
}

// Adds row i to the record of an interval: a lower triangle in 16 numbers, then 4 for each column.
EIGEN_ALWAYS_INLINE void add_to_record(const Four& values, const Weighted& block, Index i,
                                       double* record) {
  const Four weighted = block.weights[i] * values;
  Square squares(record);
  squares.col(0) += weighted[0] * values;
  squares.col(1) += weighted[1] * values;
  squares.col(2).tail<2>() += weighted[2] * values.tail<2>();
  squares(3, 3) += weighted[3] * values[3];
  for (Index j = 0; j < block.count; ++j) {
    FourMap(record + 16 + 4 * j) += block.columns[i + j * block.stride] * values;
  }
}

}  // namespace

bool is_plain_curve(const Part& part) {
  return part.splines.size() == 1 && part.level == nullptr && part.multiplier == nullptr;
}

SparseSums curve_sums(const Part& part, const Columns& data) {
  const Spline& spline = part.splines[0];
  const Serial& serial = data.serial;
  const Index size = spline.size();
  const Index record = 16 + 4 * data.count();
  const Index records = record * spline.intervals();
  // Only a whitened row can meet two intervals. The products between those follow the records.
  const Index between = serial.lag == nullptr ? 0 : size;
  const auto add = [&](Index first, Index rows, Weighted block, double* table) {
    const CurvePlaces places(spline, part.x + first, rows);
    if (serial.lag == nullptr) {
      for (Index i = 0; i < rows; ++i) {
        add_to_record(bernstein(places.positions[i]), block, i,
                      table + record * places.intervals[i]);
      }
      return;
    }
    Matrix factors(rows, 2);
    serial.factors(first, factors);
    Eigen::Map<Matrix> products(table + records, size, size);
    for (Index i = 0; i < rows; ++i) {
      const Index k = places.intervals[i];
      const Index previous = serial.previous[first + i] - 1;
      const bool near = previous >= first && previous < first + rows;
      double t = near ? places.positions[previous - first] : 0;
      const Index before =
          near ? places.intervals[previous - first] : spline.locate(part.x[previous], t);
      const Four own = factors(i, 0) * bernstein(places.positions[i]);
      const Four lagged = -factors(i, 1) * bernstein(t);
      if (before == k) {
        add_to_record(own + lagged, block, i, table + record * k);
        continue;
      }
      add_to_record(own, block, i, table + record * k);
      add_to_record(lagged, block, i, table + record * before);
      products.block<4, 4>(k, before) += -factors(i, 0) * factors(i, 1) *
                                         spline.values(k, places.positions[i]) *
                                         spline.values(before, t).transpose();
    }
  };
  Vector table =
      sum_rows(data, records + between * between, static_cast<double>(60 + 8 * data.count()), add);
  SparseSums out{Matrix::Zero(size, size), Matrix::Zero(size, data.count())};
  if (between > 0) out.gram = Eigen::Map<Matrix>(table.data() + records, size, size);
  for (Index k = 0; k < spline.intervals(); ++k) {
    const Eigen::Matrix4d multiples = bernstein_multiples(spline, k);
    const Eigen::Matrix4d squares = Square(&table[record * k]).selfadjointView<Eigen::Lower>();
    out.gram.block<4, 4>(k, k) += multiples * squares * multiples.transpose() / 2;
    for (Index j = 0; j < data.count(); ++j) {
      out.cross.col(j).segment<4>(k) += multiples * FourMap(&table[record * k + 16 + 4 * j]);
    }
  }
  return out;
}

Vector curve_totals(const Part& part) {
  const Spline& spline = part.splines[0];
  const auto add = [&](Index first, Index rows, Weighted /*block*/, double* table) {
    const CurvePlaces places(spline, part.x + first, rows);
    for (Index i = 0; i < rows; ++i) {
      FourMap(table + 4 * places.intervals[i]) += bernstein(places.positions[i]);
    }
  };
  const Vector table = sum_rows({{}, nullptr, part.rows, {}}, 4 * spline.intervals(), 40, add);
  Vector out = Vector::Zero(spline.size());
  for (Index k = 0; k < spline.intervals(); ++k) {
    out.segment<4>(k) += bernstein_multiples(spline, k) * table.segment<4>(4 * k);
  }
  return out;
}

Matrix curve_cubics(const Spline& spline, const VectorIn& multiples) {
  Matrix out(4, spline.intervals());
  for (Index k = 0; k < spline.intervals(); ++k) {
    out.col(k) = spline.powers(k).transpose() * multiples.segment<4>(k);
  }
  return out;
}

void curve_values(const Spline& spline, const Matrix& cubics, const double* x, Vector& out) {
  const CurvePlaces places(spline, x, out.size());
  for (Index i = 0; i < out.size(); ++i) {
    const double* c = cubics.data() + 4 * places.intervals[i];
    const double t = places.positions[i];
    out[i] = ((c[3] * t + c[2]) * t + c[1]) * t + c[0];
  }
}

}  // namespace basisreg
