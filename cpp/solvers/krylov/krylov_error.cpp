#include "solvers/krylov/krylov_error.hpp"

#include "base/accuracy.hpp"

namespace ridgeleap {

namespace {

// How far below zero the error is probed, as a fraction of the effective l2. That is clear of a
// Ritz value at zero, and near enough for f to be what it is there.
constexpr double kProbeBelowZero = 1.0 / 16;

// The rounding of the sum e, relative to its terms. That much of it is not counted as error.
constexpr double kErrorEstimateRounding = 4 * kEpsilon;

// f at each point. It is 0 at a null eigenvalue that the loop's limit leaves alone.
Vector responses(Vector points, const Setting& setting) {
  const Index size = std::ssize(points);
  for (double& point : points) point += setting.l2;
  Vector filter(size, 1);
  if (!setting.converges()) {
    Matrix residual = Matrix::unset(1, size);
    setting.filter->factors(points, setting.rate, {&setting.steps, 1}, residual,
                            {filter.data(), 1, size, size});
  }
  const double at_zero =
      setting.converges() ? 0 : setting.filter->training_time(setting.rate, setting.steps);
  for (Index j = 0; j < size; ++j) points[j] = points[j] != 0 ? filter[j] / points[j] : at_zero;
  return points;
}

// Where the error may be largest, given the Ritz values. For a smooth f that is just outside the
// ends of the spectrum, and at M's top eigenvalue, which the mean lifts beyond them. One that
// oscillates is probed in the widest gaps between the values too. "Just outside" is by the distance
// over which f changes: the implicit l2, or at the loop's limit a factor of 2.
Vector probes(const RitzPairs& ritz, Span values, const Setting& setting, double top) {
  const double l2 = setting.effective_l2();
  const double largest = ritz.largest();
  double above = largest + (setting.converges() ? largest : setting.implicit_l2());
  if (!setting.converges()) {  // past the edge of stability f grows, which no stable loop sees
    const double edge = setting.filter->stability_bound() / setting.rate - setting.l2;
    above = std::min(above, std::max(edge, largest));
  }
  Vector points{l2 > 0 ? -kProbeBelowZero * l2 : ritz.least / 2, above, top - setting.l2};
  const bool oscillates = !setting.converges() && setting.filter->oscillates();
  const Range gaps{1, std::ssize(values)};
  for (Index i = 0; i < kInteriorProbes && oscillates; ++i) {
    const Indices some = to_indices(gaps.piece(i, kInteriorProbes));
    if (some.empty()) continue;
    const Index widest =
        std::ranges::max(some, {}, [&](Index j) { return values[j] - values[j - 1]; });
    points.push_back((values[widest - 1] + values[widest]) / 2);
  }
  return points;
}

}  // namespace

// Let V₊ be the next block of Lanczos vectors. With Ritz values θⱼ, their residuals V₊rⱼ, and a
// start vector s = Σ aⱼ·(Ritz vector j), the error is exactly
//
//     e(G)·V₊,        e(t) = Σⱼ rⱼ·aⱼ·(f(t) − f(θⱼ))/(t − θⱼ),
//
// as Saad shows for the exponential (SIAM J. Numer. Anal. 29, 1992). Each vector of V₊ so adds
// at most the largest |e| of its own on the spectrum, for which a few probes stand in, and the
// worst is taken. On the samples' side the weights are Ãᵀ times the result, which scales each
// direction by its singular value. A probe below the effective l2 is scaled as one at it, where f
// is no smaller.
double truncation_error(const RitzPairs& ritz, GramOf gram_of, const Setting& setting, double top) {
  if (ritz.residuals.rows() == 0) return 0;
  const Index size = ritz.size();
  Vector points(size);
  for (Index j = ritz.nulls; j < size; ++j) points[j] = std::max(ritz.eigen.values[j], 0.0);
  for (const double probe : probes(ritz, points, setting, top)) points.push_back(probe);
  Vector f = responses(points, setting);
  // An unstable loop that overflows here does so in a larger space too.
  if (!std::ranges::all_of(f, [](double value) { return std::isfinite(value); })) return 0;
  const auto [low, high] = std::ranges::minmax(f);
  if (high > 0 || low < 0) scale(f, 1 / std::max(high, -low));  // so that squares stay in range

  const auto gain = [&](double t) { return gram_of == GramOf::kFeatures ? 1 : std::sqrt(t); };
  const ConstView starts = ritz.start_block;
  Vector lengths(starts.rows);  // of each f(G)·s
  Matrix terms(starts);
  for (Index i = 0; i < starts.rows; ++i) {
    for (Index j = 0; j < size; ++j) terms(i, j) *= gain(points[j]) * f[j];
    lengths[i] = norm(terms.row(i));
  }

  double worst = 0;
  Vector slopes(size);
  for (Index probe = size; probe < std::ssize(points); ++probe) {
    for (Index j = 0; j < size; ++j) {
      const double distance = points[probe] - points[j];
      slopes[j] = distance != 0 ? (f[probe] - f[j]) / distance : 0;
    }
    copy(starts, terms);
    scale_columns(terms, slopes);
    const double probe_gain = gain(std::max(points[probe], setting.effective_l2()));
    for (Index b = 0; b < ritz.residuals.rows(); ++b) {
      const Span residuals = ritz.residuals.row(b);
      const double rounding = kErrorEstimateRounding * norm(residuals);
      for (Index i = 0; i < starts.rows; ++i) {
        const double error = std::abs(dot(residuals, terms.row(i))) - rounding * norm(terms.row(i));
        if (error * probe_gain > worst * lengths[i]) worst = error * probe_gain / lengths[i];
      }
    }
  }
  return worst;
}

// The factor 2 lets an l2 of exactly ‖G‖/kTrustedCondition through, whatever the rounding.
bool is_resolved(const RitzPairs& ritz, double effective_l2, double least_variance) {
  const double least = least_variance < kLeastVisibleVariance * ritz.norm ? 0 : ritz.least;
  return ritz.size() == 0 || ritz.norm <= 2 * kTrustedCondition * (least + effective_l2);
}

}  // namespace ridgeleap
