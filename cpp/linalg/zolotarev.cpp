#include "linalg/zolotarev.hpp"

#include <numbers>
#include <utility>

namespace ridgeleap {

namespace {

using std::numbers::pi;

// A shorter interval is widened to this a/b, so that K′ stays finite and the series below short.
constexpr double kLargestRatio = 0.9;
// Each term is about a tenth of the last at that ratio, and far less for a long interval. Five
// digits are plenty: the product is at its minimum, so nodes that are nearly right do as well.
constexpr int kSeriesTerms = 5;
// The AGM converges quadratically, so from here its two means agree to rounding in a step.
constexpr double kAgmTolerance = 1e-12;

// The complete elliptic integral, from the complementary modulus by the arithmetic-geometric mean.
double elliptic_k(double complement) {
  double a = 1;
  for (double b = complement; a - b > kAgmTolerance * a;)
    b = std::sqrt(std::exchange(a, (a + b) / 2) * b);
  return pi / (2 * a);
}

// K and K′ for the interval's image in the half-plane.
std::pair<double, double> quarter_periods(const SpectralDisc& disc) {
  const double ratio =
      std::min(disc.to_half_plane(disc.smallest) / disc.to_half_plane(disc.largest), kLargestRatio);
  return {elliptic_k(ratio), elliptic_k(std::sqrt(1 - square(ratio)))};
}

}  // namespace

Index SpectralDisc::node_count(double tolerance) const {
  const auto [period, complementary_period] = quarter_periods(*this);
  return static_cast<Index>(
      std::ceil(std::log(2 / tolerance) * period / (pi * complementary_period)));
}

// dn(x) = (π/2K′)·Σ sech((π/2K′)·(x + 2mK)) over all integers m, which unlike the usual series
// converges fastest for a long interval. Each sech is written in e^−|its argument|, which is
// `behind` for the terms m ≥ 0 and `ahead` for m < 0.
Vector SpectralDisc::nodes(Index count) const {
  const auto [period, complementary_period] = quarter_periods(*this);
  const double frequency = pi / (2 * complementary_period);
  const double nome = std::exp(-2 * frequency * period);
  Vector found(count);
  for (Index k = 0; k < count; ++k) {
    double behind =
        std::exp(-frequency * period * (static_cast<double>(k) + 0.5) / static_cast<double>(count));
    double ahead = nome / behind;
    double dn = 0;
    for (int m = 0; m < kSeriesTerms; ++m, behind *= nome, ahead *= nome) {
      dn += behind / (1 + square(behind)) + ahead / (1 + square(ahead));
    }
    found[count - 1 - k] = 2 * frequency * dn * to_half_plane(largest);
  }
  return found;
}

}  // namespace ridgeleap
