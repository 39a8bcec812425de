#include "core/compress.hpp"

#include <numbers>

#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

using std::numbers::pi;

constexpr double kTolerance = 1e-12;

// The disc mapped onto the right half-plane, where the spectrum becomes [low, high].
struct HalfPlane {
  double high, quarter_period, other_quarter_period;

  explicit HalfPlane(const Enclosure& disc) {
    const auto map = [&](double s) { return (s - disc.left) / (disc.right - s); };
    high = map(disc.largest);
    const double ratio = std::min(map(disc.smallest) / high, 0.9);
    quarter_period = elliptic_k(ratio);
    other_quarter_period = elliptic_k(std::sqrt(1 - square(ratio)));
  }

  // The complete elliptic integral, from the complementary modulus by the AGM.
  static double elliptic_k(double complement) {
    double a = 1;
    for (double b = complement; a - b > 1e-12 * a;)
      b = std::sqrt(std::exchange(a, (a + b) / 2) * b);
    return pi / (2 * a);
  }

  // Node `index` of `count`, as a point of the unit disc. Jacobi's dn is summed as a series of
  // sech.
  double node(Index index, Index count) const {
    const double u =
        quarter_period * (static_cast<double>(index) + 0.5) / static_cast<double>(count);
    const double frequency = pi / (2 * other_quarter_period);
    double dn = 0;
    for (int m = -4; m <= 4; ++m)
      dn += frequency / std::cosh(frequency * (u - 2 * m * quarter_period));
    return (high * dn - 1) / (high * dn + 1);
  }
};

}  // namespace

// The best Blaschke product of degree n is about 2·exp(−πn·K′/K) on the interval.
Index Enclosure::vectors_per_seed() const {
  const HalfPlane plane(*this);
  const double decay = pi * plane.other_quarter_period / plane.quarter_period;
  return static_cast<Index>(std::ceil(std::log(2 / kTolerance) / decay)) + 1;
}

// The Takenaka–Malmquist functions (1 − tₖX)⁻¹·Π (X − tᵢ)/(1 − tᵢX) are orthogonal on the circle,
// so bounded functions have bounded coefficients in them: one QR at the end is enough.
Eigen compress(const Tridiagonal& matrix, const Enclosure& enclosure, ConstView seeds) {
  const double radius = (enclosure.right - enclosure.left) / 2;
  const double middle = enclosure.left + radius;
  const HalfPlane plane(enclosure);
  const Index count = enclosure.vectors_per_seed() - 1;

  Matrix spanning = Matrix::unset((count + 1) * seeds.rows, seeds.cols);
  const auto block = [&](Index k) {
    return spanning.rows_in({k * seeds.rows, (k + 1) * seeds.rows});
  };
  copy(seeds, block(0));
  Matrix carried(seeds);
  for (Index k = 0; k < count; ++k) {
    checkpoint();
    const double t = plane.node(k, count);
    const View solved = block(k + 1);
    copy(carried, solved);
    matrix.solve(1 + t * middle / radius, -t / radius, solved);
    carried = matrix.times(solved);
    for (Index v = 0; v < seeds.rows; ++v) {
      scale(carried.row(v), 1 / radius);
      add_scaled(carried.row(v), -(middle / radius + t), solved.row(v));
    }
  }

  const Reflectors q = Reflectors::qr(std::move(spanning));
  const Matrix basis = q.basis(q.size());
  Eigen ritz = symmetric_eigen(inner_products(matrix.times(basis), basis));
  ritz.vectors = product(ritz.vectors, basis);
  return ritz;
}

}  // namespace ridgeleap
