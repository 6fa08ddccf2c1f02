// Forward-mode numbers: a value with its derivatives in N variables, up to the third order at most.
#ifndef BASISREG_LIKELIHOOD_JET_H
#define BASISREG_LIKELIHOOD_JET_H

#include <algorithm>
#include <array>
#include <cmath>

namespace basisreg {

// A function of one variable at a point: its value, and its first three derivatives.
using Series = std::array<double, 4>;

// The log of the gamma function less Stirling's approximation to it. Densities written with this
// keep their digits at any size (Loader, Fast and accurate computation of binomial probabilities).
Series stirling_series(double x);

template <int N, int kOrder>
struct Jet {
  static constexpr int kSecond = kOrder > 1 ? N*(N + 1) / 2 : 0;
  static constexpr int kThird = kOrder > 2 ? kSecond*(N + 2) / 3 : 0;

  // Where the derivative in some variables is kept, whatever their order.
  static constexpr int place(int i, int j) {
    return 1 + N + std::max(i, j) * (std::max(i, j) + 1) / 2 + std::min(i, j);
  }
  static constexpr int place(int i, int j, int k) {
    const int most = std::max(std::max(i, j), k);
    const int least = std::min(std::min(i, j), k);
    return kSecond + most * (most + 1) * (most + 2) / 6 + place(i + j + k - most - least, least);
  }

  static Jet variable(double value, int k) {
    Jet out;
    out.d[0] = value;
    out.d[1 + k] = 1;
    return out;
  }

  double value() const { return d[0]; }
  double operator()(int i) const { return d[1 + i]; }
  double operator()(int i, int j) const { return d[place(i, j)]; }
  double operator()(int i, int j, int k) const { return d[place(i, j, k)]; }

  // Makes each derivative by a rule for its order. Those in the same variables are made once.
  template <typename First, typename Second, typename Third>
  static Jet by_rules(double value, First first, Second second, Third third) {
    Jet out;
    out.d[0] = value;
#pragma GCC unroll 4
    for (int i = 0; i < N; ++i) {
      out.d[1 + i] = first(i);
#pragma GCC unroll 4
      for (int j = 0; j < (kOrder > 1 ? i + 1 : 0); ++j) {
        out.d[place(i, j)] = second(i, j);
#pragma GCC unroll 4
        for (int k = 0; k < (kOrder > 2 ? j + 1 : 0); ++k) out.d[place(i, j, k)] = third(i, j, k);
      }
    }
    return out;
  }

  [[gnu::flatten]] friend Jet operator*(const Jet& a, const Jet& b) {
    const auto mixed = [](const Jet& x, const Jet& y, int i, int j, int k) {
      return x(i, j, k) * y.value() + x(i, j) * y(k) + x(i, k) * y(j) + x(j, k) * y(i);
    };
    return by_rules(
        a.value() * b.value(), [&](int i) { return a(i) * b.value() + b(i) * a.value(); },
        [&](int i, int j) {
          return a(i, j) * b.value() + b(i, j) * a.value() + a(i) * b(j) + a(j) * b(i);
        },
        [&](int i, int j, int k) { return mixed(a, b, i, j, k) + mixed(b, a, i, j, k); });
  }

  // The chain rule.
  [[gnu::flatten]] friend Jet compose(const Series& f, const Jet& x) {
    return by_rules(
        f[0], [&](int i) { return f[1] * x(i); },
        [&](int i, int j) { return f[1] * x(i, j) + f[2] * x(i) * x(j); },
        [&](int i, int j, int k) {
          return f[1] * x(i, j, k) + f[2] * (x(i, j) * x(k) + x(i, k) * x(j) + x(j, k) * x(i)) +
                 f[3] * x(i) * x(j) * x(k);
        });
  }

  friend Jet operator+(Jet a, const Jet& b) {
#pragma GCC unroll 20
    for (std::size_t m = 0; m < a.d.size(); ++m) a.d[m] += b.d[m];
    return a;
  }
  friend Jet operator*(double b, Jet a) {
#pragma GCC unroll 20
    for (double& entry : a.d) entry *= b;
    return a;
  }
  friend Jet operator+(Jet a, double b) {
    a.d[0] += b;
    return a;
  }
  friend Jet operator*(const Jet& a, double b) { return b * a; }
  friend Jet operator+(double b, const Jet& a) { return a + b; }
  friend Jet operator-(const Jet& a) { return -1.0 * a; }
  friend Jet operator-(const Jet& a, const Jet& b) { return a + -b; }
  friend Jet operator-(const Jet& a, double b) { return a + -b; }
  friend Jet operator-(double b, const Jet& a) { return -a + b; }
  friend double value_of(const Jet& x) { return x.value(); }

  std::array<double, 1 + N + kSecond + kThird> d{};
};

// A plain number serves wherever a jet does.
inline double compose(const Series& f, double /*x*/) { return f[0]; }
inline double value_of(double x) { return x; }

namespace jet {

template <typename T>
T exp(const T& x) {
  const double e = std::exp(value_of(x));
  return compose({e, e, e, e}, x);
}

// These scale their argument first, since the powers of a tiny value would overflow.
template <typename T>
T log(const T& x) {
  return compose({std::log(value_of(x)), 1, -1, 2}, x * (1 / value_of(x)));
}

template <typename T>
T log1p(const T& x) {
  return compose({std::log1p(value_of(x)), 1, -1, 2}, x * (1 / (1 + value_of(x))));
}

// The log of 1 - exp(-x).
template <typename T>
T log1mexp(const T& x) {
  const double size = value_of(x);
  const double r = size / std::expm1(size);
  const double second = -r * (size + r);
  return compose({std::log(-std::expm1(-size)), r, second, -second * (size + 2 * r)},
                 x * (1 / size));
}

template <typename T>
T inverse(const T& x) {
  const double r = 1 / value_of(x);
  return compose({r, -r, 2 * r, -6 * r}, x * r);
}

template <typename T>
T stirling_error(const T& x) {
  return compose(stirling_series(value_of(x)), x);
}

}  // namespace jet
}  // namespace basisreg

#endif
