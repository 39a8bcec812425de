// The secular equation f(μ) = 1 + Σ z²/(pole − μ) = 0 of linalg/rank_one_update.hpp, one root to a
// lane. Every term is multiplied by the root's offset τ from its nearer pole, which keeps it within
// z² however the poles are graded.
#pragma once

#include "simd/simd.hpp"

namespace ridgeleap {
namespace {

constexpr double kEpsilon = 0x1p-52;

// τ·f(origin + τ), the size of its terms, and τ²·f′ split by the side that the poles lie on.
struct SecularValue {
  Vec value, size, near_slope, far_slope;
};

RIDGELEAP_INLINE SecularValue secular_value(const double* poles, const double* z, Index size,
                                            Vec origin, Vec tau) {
  Vec near{};
  Vec far{};
  Vec near_slope{};
  Vec far_slope{};
  for (Index i = 0; i < size; ++i) {
    const Vec ratio = z[i] * (tau / ((poles[i] - origin) - tau));
    const Vec term = ratio * z[i];
    const Vec behind = term < 0.0 ? ratio : Vec{};
    const Vec ahead = ratio - behind;
    near += behind * z[i];
    far += ahead * z[i];
    near_slope += behind * behind;
    far_slope += ahead * ahead;
  }
  return {tau + near + far, magnitude(tau) - near + far, near_slope, far_slope};
}

// The root in (0, 1) of constant − near/t + far/(1 − t).
RIDGELEAP_INLINE Vec two_pole_root(Vec constant, Vec near, Vec far) {
  const Vec scale = 1.0 / (magnitude(constant) + near + far);
  const Vec c = constant * scale;
  const Vec p = near * scale;
  const Vec q = far * scale;
  const Vec b = c + p + q;
  const Vec root = square_root((c - p + q) * (c - p + q) + 4.0 * p * q);
  return (b > 0.0 ? 2.0 * p : b - root) / (b > 0.0 ? b + root : 2.0 * c);
}

// Iterates on t = τ/gap with a two-pole model that matches value and slopes (Li's middle way).
// A bracket, halved in the exponent when the model is slow or leaves it, ensures the end.
RIDGELEAP_INLINE Vec refine_root(const double* poles, const double* z, Index size, Vec origin,
                                 Vec gap, Vec t) {
  Vec low = splat(1e-305);
  Vec high = splat(0.75);
  Vec running = splat(1);
  t = ((t > low) & (t < high)) ? t : splat(0.25);
  for (int iteration = 0; iteration < 160 && sum(running) > 0; ++iteration) {
    const SecularValue at = secular_value(poles, z, size, origin, t * gap);
    running = magnitude(at.value) <= 2 * kEpsilon * at.size ? Vec{} : running;
    high = at.value > 0.0 ? t : high;
    low = at.value > 0.0 ? low : t;

    const Vec odds = (1.0 - t) / t;
    Vec next = two_pole_root((at.value + at.near_slope - at.far_slope * odds) / t, at.near_slope,
                             at.far_slope * odds * odds);
    // Convergence is quadratic, so a step this small leaves less than a rounding error.
    const auto converged = magnitude(next - t) <= 2e-9 * t;
    const double slow = iteration > 16 && iteration % 2 == 1 ? 1 : 0;
    const auto trusted = converged | ((next > low) & (next < high) & (splat(slow) == 0.0));
    next = trusted ? next : square_root(low) * square_root(high);
    t = running > 0.0 ? next : t;
    running = (converged | (high - low <= 2 * kEpsilon * high)) ? Vec{} : running;
  }
  return t * gap;
}

void secular_roots(const double* poles, const double* z, Index size, SecularRoots roots) {
  double squared_norm = 0;
  for (Index i = 0; i < size; ++i) squared_norm += z[i] * z[i];
  for (Index j = roots.begin; j < roots.end; j += kLanes) {
    // The last root lies within ‖z‖² of the last pole. Spare lanes solve for it again.
    const auto inner = lane_numbers(j + 1) < static_cast<double>(size);
    const Vec left = load(poles + j, size - j, poles[size - 1]);
    const Vec right = load(poles + j + 1, size - j - 1, 0);
    const Vec z_left = load(z + j, size - j, z[size - 1]);
    const Vec z_right = load(z + j + 1, size - j - 1, 0);
    const Vec gap = inner ? right - left : splat(2 * squared_norm);

    const Vec middle = secular_value(poles, z, size, left, 0.5 * gap).value;
    const auto from_right = inner & (middle < 0.0);
    const Vec others = 2.0 * (middle + z_left * z_left - z_right * z_right);
    const Vec near = from_right ? z_right : z_left;
    const Vec far = from_right ? z_left : z_right;
    const Vec guess = two_pole_root(from_right ? -others : others, near * near, far * far);

    const Vec origin = from_right ? right : left;
    store(roots.origins + j, size - j, origin);
    store(roots.offsets + j, size - j,
          refine_root(poles, z, size, origin, from_right ? -gap : gap, guess));
  }
}

// Replaces z by the vector for which the computed roots are exact (Gu and Eisenstat), so that
// the eigenvectors come out orthogonal however the poles cluster.
void match_z_to_roots(const double* poles, double* z, Index size, SecularRoots roots) {
  for (Index i = roots.begin; i < roots.end; i += kLanes) {
    const Vec pole = load(poles + i, size - i, poles[size - 1]);
    const Vec number = lane_numbers(i);
    Vec product = (roots.origins[size - 1] - pole) + roots.offsets[size - 1];
    for (Index j = 0; j + 1 < size; ++j) {
      const Vec partner = number > static_cast<double>(j) ? splat(poles[j]) : splat(poles[j + 1]);
      product *= ((roots.origins[j] - pole) + roots.offsets[j]) / (partner - pole);
    }
    const Vec root = square_root(product);
    store(z + i, size - i, load(z + i, size - i, 0) < 0.0 ? -root : root);
  }
}

void secular_vectors(const double* poles, const double* z, Index size, SecularRoots roots,
                     Block vectors, double* along_z) {
  for (Index j = roots.begin; j < roots.end; ++j) {
    double* row = vectors.data + j * vectors.stride;
    const double origin = roots.origins[j];
    const double tau = roots.offsets[j];
    Vec squares{};
    for (Index i = 0; i < size; i += kLanes) {
      const Vec distance = (load(poles + i, size - i, poles[0]) - origin) - tau;
      const Vec entry = load(z + i, size - i, 0) * (tau / distance);
      squares += entry * entry;
      store(row + i, size - i, entry);
    }
    const double scale = 1 / sqrt(sum(squares));
    for (Index i = 0; i < size; ++i) row[i] *= scale;
    along_z[j] = -tau * scale;  // the secular equation itself; a dot product would cancel
  }
}

}  // namespace
}  // namespace ridgeleap
