#include "validation/leave_out/contour.hpp"

#include <numbers>

#include "base/accuracy.hpp"
#include "base/tuning.hpp"

namespace ridgeleap {

namespace {

using std::numbers::pi;

// Σ sech(t − n·period) over all whole n, and its derivative, for t within half a period of zero.
std::pair<Complex, Complex> periodic_sech(Complex t, double period) {
  const int terms = 1 + static_cast<int>(-std::log(kEpsilon) / period);
  Complex value, slope;
  for (int n = -terms; n <= terms; ++n) {
    const Complex x = t - n * period;
    const double sign = x.real() < 0 ? -1 : 1;
    const Complex decay = std::exp(-sign * x);  // so that nothing overflows
    const Complex sech = 2.0 * decay / (1.0 + decay * decay);
    value += sech;
    slope -= sech * sign * (1.0 - decay * decay) / (1.0 + decay * decay);
  }
  return {value, slope};
}

}  // namespace

// The trapezoid rule after a conformal map (Hale, Higham and Trefethen, "Computing A^α, log(A), and
// related matrix functions by contour integrals", SIAM J. Numer. Anal. 46, 2008).
//
// u = (z − left)/(right − z) takes the disc to the right half-plane, and the interval to [a, b],
// where a = −left/right.
// Then u = b·Σ sech(t − nP), a multiple of Jacobi's dn, takes the strip 0 < Im t < π/2 to the
// half-plane less [a, b], once for each period P = 2·log(4b/a). On the strip's middle line the rule
// with 2m points errs by exp(−π²m/P). A node and its conjugate together weigh 2·step·z′/(2πi).
Contour contour_around(double largest, Disc disc) {
  if (largest == 0)
    largest = disc.right / kWidestDisc;  // the spectrum is {0}, so any length will do
  const double left = std::max(disc.left, -kWidestDisc * largest);
  const double right = std::clamp(disc.right, largest * (1 + 2 * kEpsilon), kWidestDisc * largest);
  const double b = (largest - left) / (right - largest);
  const double period = 2 * (std::log(4 * b) + std::log(right) - std::log(-left));
  const double count = std::ceil(-std::log(kContourTolerance) * period / square(pi));
  const double step = period / (2 * count);

  Contour contour;
  for (Index q = 0; q < static_cast<Index>(count); ++q) {
    const Complex t(-(static_cast<double>(q) + 0.5) * step, pi / 4);
    const auto [value, slope] = periodic_sech(t, period);
    const Complex u = b * value;
    const Complex dz_dt = (right - left) / ((1.0 + u) * (1.0 + u)) * b * slope;
    contour.nodes.push_back((left + u * right) / (1.0 + u));
    contour.weights.push_back(dz_dt * Complex(0, step / pi));  // t runs clockwise as it grows
  }
  return contour;
}

}  // namespace ridgeleap
