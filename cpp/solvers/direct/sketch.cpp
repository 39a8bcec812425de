#include "solvers/direct/sketch.hpp"

#include "base/parallel.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "linalg/null_space.hpp"

namespace ridgeleap {

namespace {

// The low-pass filter (λ/(s + λ))⁴ is ½ at s = λ/5.3.
constexpr double kShiftPerCutoff = 5.3;

// Eigenvalues from `lower` to twice that, by their places in ascending order.
struct Octave {
  double lower;
  Range places;
};

// Those that hold any eigenvalues, ascending.
std::vector<Octave> octaves_of(const Tridiagonal& covariance, double floor, double largest) {
  std::vector<Octave> octaves;
  const Index skipped = covariance.count_below(floor);
  Index begin = 0;
  for (int doublings = 0; std::ldexp(floor, doublings) <= largest; ++doublings) {
    const double lower = std::ldexp(floor, doublings);
    const Index end = covariance.count_below(2 * lower) - skipped;
    if (end > begin) octaves.push_back({lower, {std::exchange(begin, end), end}});
  }
  return octaves;
}

// Σ cᵢ²/sᵢ over the eigenvalues sᵢ below about `cutoff`, for each target's covariances c. With
// u = (λ(S + λ)⁻¹)²c that is uᵀS⁻¹u, in which the floor keeps S definite.
Vector explained_below(TridiagonalCovariance products, double cutoff, double floor) {
  Matrix filtered(products.covariances);
  for (int pass = 0; pass < 2; ++pass)
    products.tridiagonal->solve(1, 1 / (kShiftPerCutoff * cutoff), filtered);
  Matrix solved = filtered;
  products.tridiagonal->solve(floor, 1, solved);
  Vector explained(solved.rows());
  for (Index k = 0; k < solved.rows(); ++k) explained[k] = dot(filtered.row(k), solved.row(k));
  return explained;
}

SpectrumSketch exact_sketch(const SpectralModel& model, double floor) {
  const auto first = std::ranges::upper_bound(model.variances, floor);
  SpectrumSketch sketch{
      Vector(first, model.variances.end()),
      Matrix(model.covariances.cols_in({first - model.variances.begin(), model.size()}))};
  for (Index k = 0; k < model.targets(); ++k) {
    for (Index j = 0; j < sketch.explained.cols(); ++j)
      sketch.explained(k, j) = square(sketch.explained(k, j) / std::sqrt(sketch.variances[j]));
  }
  return sketch;
}

// The same without eigenvectors, in O(D) for each target. The eigenvalues are right to a factor of
// 2, and what they explain is spread over about a factor of 10 unless there is a gap.
SpectrumSketch sketch_by_solves(TridiagonalCovariance products, double floor, double largest) {
  const std::vector<Octave> octaves = octaves_of(*products.tridiagonal, floor, largest);
  const Index count = octaves.empty() ? 0 : octaves.back().places.end;
  SpectrumSketch sketch{Vector(count), Matrix(products.covariances.rows, count)};
  Vector before(products.covariances.rows);
  for (std::size_t i = 0; i < octaves.size(); ++i) {
    checkpoint();
    const auto [lower, places] = octaves[i];
    const double next = i + 1 < octaves.size() ? octaves[i + 1].lower : kInfinity;
    const Vector below = explained_below(products, std::sqrt(2 * lower) * std::sqrt(next), floor);
    const auto members = static_cast<double>(places.size());
    for (Index j = places.begin; j < places.end; ++j) {
      const double fraction = (static_cast<double>(j - places.begin) + 0.5) / members;
      sketch.variances[j] = std::min(lower * std::exp2(fraction), largest);
      for (Index k = 0; k < std::ssize(below); ++k)
        sketch.explained(k, j) = std::max(below[k] - before[k], 0.0) / members;
    }
    before = below;
  }
  if (count > 0) sketch.variances.back() = largest;
  return sketch;
}

}  // namespace

SpectrumSketch sketch_of(const ReducedCovariance& covariance, double norm, double noise) {
  const TridiagonalCovariance products = covariance.products();
  const Index size = products.tridiagonal->size();
  const double floor =
      std::max(kResolvedEigenvalue * static_cast<double>(size) * norm, square(noise));
  const bool by_solves = size > kLargestExactSketch && !products.tridiagonal->is_diagonal() &&
                         products.covariances.rows * kEntriesPerSketchedTarget < size * size &&
                         take_shortcut("sketch without eigenvectors");
  SpectrumSketch sketch = by_solves
                              ? sketch_by_solves(products, floor, covariance.largest_variance())
                              : exact_sketch(*covariance.complete_model(), floor);
  sketch.squared_mean = dot(products.mean.row(0), products.mean.row(0));
  return sketch;
}

// In QR with column pivoting the squares of R's diagonal follow the eigenvalues, and the squares of
// Qᵀt are what each step explains. Dependent columns stay out, since what rounding leaves of a
// large one would be taken before a tiny column.
void add_small_directions(SpectrumSketch& sketch, const CovarianceFactor& summary, Span noise) {
  const Index rank = summary.factor.rows();
  const Index missing = rank - std::ssize(sketch.variances);
  if (missing <= 0) return;
  Matrix columns = transposed(summary.features());
  if (const Indices pivots = triangular_pivots(summary.features(), noise); !pivots.empty())
    columns = reordered(columns, pivots);
  Indices order;
  const Reflectors q = Reflectors::pivoted_qr(std::move(columns), order);
  Matrix targets = transposed(summary.targets());
  q.apply(Form::kTransposed, targets);

  Matrix explained = Matrix::unset(targets.rows(), missing);
  sketch.variances.insert(sketch.variances.begin(), missing, kInfinity);
  for (Index j = missing - 1; j >= 0; --j) {
    const Index step = rank - 1 - j;
    const double next = j + 1 < rank ? sketch.variances[j + 1] : kInfinity;
    sketch.variances[j] = std::min(square(q.r(step, step)), next);
    for (Index k = 0; k < targets.rows(); ++k) explained(k, j) = square(targets(k, step));
  }
  // The last pivot may overstate the least eigenvalue many times.
  sketch.variances[0] =
      std::min(sketch.variances[0], square(least_singular_value(q.r_block(rank, {0, rank}))));
  sketch.explained = side_by_side(explained, sketch.explained);
}

}  // namespace ridgeleap
