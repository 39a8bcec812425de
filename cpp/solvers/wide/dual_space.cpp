// A vector v is known here by its `products` in the shared kernel: with each of the fold's rows
// less m, and last with m, where m is the mean of all the rows.
#include "solvers/wide/dual_space.hpp"

#include "base/accuracy.hpp"
#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "data/centred_rows.hpp"

namespace ridgeleap {

namespace {

// Of v with the fold's mean.
double with_mean(Span products, Span weights) { return products.back() + dot(weights, products); }

}  // namespace

DualSpace::DualSpace(std::shared_ptr<const SharedKernel> kernel, Indices places, bool diagonal,
                     bool has_mean)
    : kernel_(std::move(kernel)), places_(std::move(places)) {
  const Index n = size();
  for (const Index place : places_) weights_.push_back(kernel_->rows().weight(place));
  scale(weights_, 1 / kernel_->rows().select(places_).total_weight({0, n}));
  for (const double weight : weights_) roots_.push_back(std::sqrt(weight));
  pivot_ = weights_;
  pivot_[0] += roots_[0];
  scale(pivot_, 1 / (1 + roots_[0]));

  Matrix products = kernel_->among(places_);
  double trace = 0;
  for (Index i = 0; i < n; ++i) trace += weights_[i] * products(i, i);
  // With all the rows the offset is zero, and its rounding could outweigh a tiny mean.
  is_offset_ = n != kernel_->centre().count || std::ranges::adjacent_find(places_) != places_.end();
  offset_ = is_offset_ ? to_vector(product(as_row(weights_), products.rows_in({0, n})).row(0))
                       : Vector(n + 1);
  const double squared_offset = std::abs(dot(weights_, offset_));
  MeanRow mean{Matrix(1, n - 1)};
  if (has_mean) {
    const double offset_terms = is_offset_ ? squared_offset + trace / static_cast<double>(n) : 0;
    mean.terms = square(std::sqrt(products(n, n)) + std::sqrt(offset_terms));
    mean.squared = products(n, n) + 2 * offset_.back() + squared_offset;
    add_scaled(products.row(n), 1, offset_);
    mean.with_z = with_z(products.rows_in({n, n + 1}));
  }

  Reduction reduction = tridiagonalise(kernel_of_z(products.rows_in({0, n})));
  if (diagonal) reduction = diagonalised(reduction);
  q_ = std::move(reduction.q);
  q_.apply(Form::kTransposed, mean.with_z);
  // The products' own errors add up to ε·trace/√n, and the reduction's to ε·‖T‖.
  const Tridiagonal& t = reduction.tridiagonal;
  norm_ = std::max(t.eigenvalue(n - 2) + squared_offset, trace / std::sqrt(static_cast<double>(n)));

  factor_with_least_shift(t, std::move(mean));
  // Without regularisation it matters whether a mean so near V's span counts as lying in it.
  if (has_mean && mean_[0] <= kMeanRoundings * kernel_->noise()) least_eigenvalue_ = 0;
}

// The upper triangle of ZZᵀ, in the place of the products of the fold's rows.
ConstView DualSpace::kernel_of_z(View products) const {
  const Matrix of_pivot = product(as_row(pivot_), products);
  const double pivot_squared = dot(pivot_, of_pivot.row(0));
  for (Index i = 1; i < size(); ++i) {
    const double own = of_pivot(0, i) - pivot_squared;
    for (Index j = i; j < size(); ++j)
      products(i, j) = roots_[i] * roots_[j] * (products(i, j) - of_pivot(0, j) - own);
  }
  return products.rows_in({1, size()}).cols_in({1, size()});
}

// Doubles the shift from half a rounding until T, bordered by the mean, is definite. Once more then
// leaves no pivot far below the rounding. The mean's square is shifted in proportion to its terms.
void DualSpace::factor_with_least_shift(const Tridiagonal& t, MeanRow mean) {
  const double mean_per_norm = mean.terms / norm_;
  if (!(mean_per_norm > square(kSmallestScale))) std::ranges::fill(mean.with_z.values(), 0);
  const auto is_definite = [&](double shift) {
    return factor(t, shift, mean.with_z, std::max(mean.squared + shift * mean_per_norm, 0.0));
  };
  double shift = kEpsilon * norm_ / 2;
  while (!is_definite(shift)) shift *= 2;
  is_definite(2 * shift);
  norm_ = std::max(norm_, shift / kEpsilon);

  // The inverse of the bordered matrix is that of T, plus a term of rank one in the mean's
  // coefficients T⁻¹QᵀZ·mean.
  double inverse = 1 / (t.eigenvalue(0) + 2 * shift);
  if (mean_[0] > 0) {
    t.solve(2 * shift, 1, mean.with_z);
    inverse += square(std::hypot(ridgeleap::norm(mean.with_z.row(0)), std::sqrt(mean_per_norm)) /
                      mean_[0]);
  }
  least_eigenvalue_ = 1 / inverse;
}

// Cholesky's method on T + shift, and on the mean as one more row.
bool DualSpace::factor(const Tridiagonal& t, double shift, ConstView rotated_mean,
                       double squared_mean) {
  diagonal_.assign(t.size(), 0);
  below_.assign(t.size(), 0);
  for (Index j = 0; j < t.size(); ++j) {
    const double pivot = t.diagonal[j] + shift - (j > 0 ? square(below_[j - 1]) : 0);
    if (pivot <= 0) return false;
    diagonal_[j] = std::sqrt(pivot);
    below_[j] = t.off_diagonal[j] / diagonal_[j];
  }
  mean_ = to_vector(inside(Matrix(rotated_mean)).row(0));
  const double outside = squared_mean - dot(mean_, mean_);
  mean_[0] = std::sqrt(std::max(outside, 0.0));
  return !(outside < 0);
}

// Zv, from the products of each v.
Matrix DualSpace::with_z(ConstView products) const {
  Matrix out = Matrix::unset(products.rows, size() - 1);
  for (Index v = 0; v < out.rows(); ++v) {
    const double with_pivot = dot(pivot_, products.row(v));
    for (Index i = 1; i < size(); ++i) out(v, i - 1) = roots_[i] * (products(v, i) - with_pivot);
  }
  return out;
}

// Its transpose: a combination of Z's rows as one of the fold's.
Matrix DualSpace::without_z(ConstView combinations) const {
  Matrix out(combinations.rows, size());
  for (Index v = 0; v < out.rows(); ++v) {
    for (Index i = 1; i < size(); ++i) out(v, i) = roots_[i] * combinations(v, i - 1);
    add_scaled(out.row(v), -std::reduce(out.row(v).begin(), out.row(v).end()), pivot_);
  }
  return out;
}

// From QᵀZv to the coordinates Vᵀv = B⁻¹QᵀZv, after a zero for coordinate 0.
Matrix DualSpace::inside(Matrix rotated) const {
  Matrix out(rotated.rows(), size());
  for (Index top = 0; top < out.rows(); top += kGroup) {  // abreast, as each step waits on the last
    for (Index j = 0; j < rotated.cols(); ++j) {
      const double coupling = j > 0 ? below_[j - 1] : 0;
      const double inverse = 1 / diagonal_[j];
      for (Index v = top; v < std::min(top + kGroup, out.rows()); ++v)
        out(v, j + 1) = (rotated(v, j) - coupling * out(v, j)) * inverse;
    }
  }
  return out;
}

Tridiagonal DualSpace::covariance() const {
  Tridiagonal result{Vector(size()), Vector(size())};
  for (Index j = 0; j + 1 < size(); ++j) {
    result.diagonal[j + 1] = square(diagonal_[j]) + square(below_[j]);
    if (j > 0) result.off_diagonal[j] = below_[j - 1] * diagonal_[j];
  }
  return result;
}

// The targets are reflected as the rows are, and (ZV)ᵀ = BᵀQᵀ.
Matrix DualSpace::covariances_with(Matrix targets) const {
  targets = with_z(targets);
  q_.apply(Form::kTransposed, targets);
  Matrix out(targets.rows(), size());
  for (Index k = 0; k < out.rows(); ++k) {
    for (Index j = 0; j < targets.cols(); ++j) out(k, j + 1) = diagonal_[j] * targets(k, j);
    for (Index j = 1; j < targets.cols(); ++j) out(k, j) += below_[j - 1] * targets(k, j);
  }
  return out;
}

Matrix DualSpace::coordinates_of(const Rows& rows) const {
  Matrix products = kernel_->products(rows, places_);
  for (Index v = 0; v < rows.count(); ++v) add_scaled(products.row(v), -1, offset_);
  Matrix rotated = with_z(products);
  q_.apply(Form::kTransposed, rotated);
  Matrix out = inside(std::move(rotated));
  for (Index v = 0; v < rows.count() && mean_[0] > 0; ++v)
    out(v, 0) = (with_mean(products.row(v), weights_) - dot(out.row(v), mean_)) / mean_[0];
  return out;
}

// Those of the fold's own rows, for a diagonal T. Z has QB, which then takes no product, and
// `without_z` undoes the reflection but for a factor of wᵢ. Q's errors are alike in all rows, so
// this would not do for a row that is lighter than the others.
Matrix DualSpace::own_coordinates() const {
  Matrix out = Matrix::unset(size(), size());
  for (Index i = 0; i < size(); ++i) out(i, 0) = 0;
  const double flops = kFlopsPerValueRead * square(static_cast<double>(size()));
  parallel_blocks(size() - 1, kKernelRowsPerTask, flops, [&](Range some) {
    Matrix by_coordinate = without_z(q_.columns->rows_in(some));
    for (Index j = 0; j < some.size(); ++j)
      scale(by_coordinate.row(j), diagonal_[some.begin + j] / weights_[0]);
    copy_transposed(by_coordinate, out.cols_in({some.begin + 1, some.end + 1}));
  });
  return out;
}

bool DualSpace::are_own_rows(Indices places) const {
  const auto [lightest, heaviest] = std::ranges::minmax(weights_);
  std::ranges::sort(places);
  return q_.columns && lightest == heaviest && places == places_;
}

RowSet DualSpace::apply(const RowSet& set) const {
  const Rows& rows = set.rows.value();
  if (const std::optional<Indices> places = kernel_->places_of(rows);
      places && are_own_rows(*places)) {
    Indices ranks(places->size());  // of each among `places_`, which ascend
    for (Index i = 0; i < size(); ++i)
      ranks[i] = std::ranges::lower_bound(places_, (*places)[i]) - places_.begin();
    Matrix own = own_coordinates();
    if (*places != places_) own = reordered(own, ranks);
    return {with_features(rows, std::make_shared<const Matrix>(std::move(own)))};
  }
  auto out = std::make_shared<Matrix>(Matrix::unset(rows.count(), size()));
  for_each_block({0, rows.count()}, kKernelRowsAtOnce,
                 [&](Range some) { copy(coordinates_of(rows.select(some)), out->rows_in(some)); });
  return {with_features(rows, std::move(out))};
}

// Basis vector 0 is (mean − V·Vᵀmean)/mean_[0], and V takes a combination of the rows.
Matrix DualSpace::pull_back(ConstView coordinates) const {
  Matrix combinations = Matrix::unset(coordinates.rows, size() - 1);
  Vector of_mean(coordinates.rows);
  for (Index v = 0; v < coordinates.rows; ++v) {
    of_mean[v] = mean_[0] > 0 ? coordinates(v, 0) / mean_[0] : 0;
    double next = 0;
    for (Index j = size() - 2; j >= 0; --j) {
      const double own = coordinates(v, j + 1) - of_mean[v] * mean_[j + 1];
      next = combinations(v, j) = (own - below_[j] * next) / diagonal_[j];
    }
  }
  q_.apply(Form::kPlain, combinations);
  combinations = without_z(combinations);
  for (Index v = 0; v < coordinates.rows && is_offset_; ++v)
    add_scaled(combinations.row(v), of_mean[v], weights_);
  Matrix weights = CentredRows(kernel_->rows().select(places_), kernel_->centre())
                       .transposed_times(combinations);
  for (Index v = 0; v < coordinates.rows; ++v)
    add_scaled(weights.row(v), of_mean[v], kernel_->mean());
  return weights;
}

}  // namespace ridgeleap
