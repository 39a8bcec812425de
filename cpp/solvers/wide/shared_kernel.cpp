#include "solvers/wide/shared_kernel.hpp"

#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "data/centred_rows.hpp"
#include "solvers/wide/kernel.hpp"

namespace ridgeleap {

SharedKernel::SharedKernel(Rows rows, const ColumnStats& stats)
    : rows_(std::move(rows)),
      centre_(stats.centre),
      mean_(centre_.means({0, rows_.n_features})),
      kernel_(Matrix::unset(rows_.count() + 1, rows_.count() + 1)) {
  for (Index j = 0; j < rows_.n_features; ++j)
    noise_ += square(centre_.rounding(j, stats.variances[j]));
  noise_ = std::sqrt(noise_);
  const Index count = rows_.count();
  const Matrix upper = kernel_of(rows_, centre_);
  const Matrix with_mean = CentredRows(rows_, centre_).times(as_row(mean_));
  parallel_blocks(
      count, kGroup, static_cast<double>(kFlopsPerValueRead * count * count), [&](Range some) {
        copy_transposed(upper.rows_in({0, some.end}).cols_in(some), kernel_.rows_in(some));
        for (Index i = some.begin; i < some.end; ++i) {
          std::ranges::copy(upper.row(i).subspan(i), &kernel_(i, i));
          kernel_(i, count) = kernel_(count, i) = with_mean(0, i);
        }
      });
  kernel_(count, count) = dot(mean_, mean_);
}

std::optional<Indices> SharedKernel::places_of(const Rows& others) const {
  if (rows_.subset || !rows_.owner || others.owner != rows_.owner) return std::nullopt;
  return others.subset ? *others.subset : to_indices({0, others.count()});
}

bool SharedKernel::has_spread(const Indices& places) const {
  const double total = rows_.select(places).total_weight({0, std::ssize(places)});
  return std::ranges::any_of(places, [&](Index i) {
    return rows_.weight(i) / total * kernel_(i, i) > square(kSmallestScale);
  });
}

// A row is compared only with the first that the kernel cannot tell from it, so a few may be
// missed.
Index SharedKernel::repeats(const Indices& places) const {
  Matrix pair = Matrix::unset(2, rows_.n_features);
  const Vector no_shift(rows_.n_features);
  const auto are_equal = [&](Index i, Index j) {
    rows_.select(Indices{i, j}).load({0, 2}, {0, rows_.n_features}, no_shift, pair);
    return std::ranges::equal(pair.row(0), pair.row(1));
  };
  Index count = 0;
  for (auto own = places.begin(); own != places.end(); ++own) {
    checkpoint();
    const auto alike = std::find_if(places.begin(), own, [&](Index j) {
      return kernel_(*own, j) >= (1 - kErrorBudget) * (kernel_(*own, *own) + kernel_(j, j)) / 2;
    });
    if (alike != own && are_equal(*own, *alike)) ++count;
  }
  return count;
}

Matrix SharedKernel::cut(const Indices& down, Indices across) const {
  across.push_back(rows_.count());
  Matrix out = Matrix::unset(std::ssize(down), std::ssize(across));
  parallel_blocks(
      out.rows(), kKernelRowsPerTask,
      static_cast<double>(kFlopsPerValueRead * out.rows() * out.cols()), [&](Range some) {
        for (Index i = some.begin; i < some.end; ++i) {
          const Span from = kernel_.row(down[i]);
          std::ranges::transform(across, out.row(i).begin(), [&](Index j) { return from[j]; });
        }
      });
  return out;
}

Matrix SharedKernel::products(const Rows& others, const Indices& places) const {
  if (const std::optional<Indices> known = places_of(others)) return cut(*known, places);
  return side_by_side(
      cross_kernel(others, {0, others.count()}, centre_, rows_.select(places), centre_),
      transposed(CentredRows(others, centre_).times(as_row(mean_))));
}

Matrix SharedKernel::among(const Indices& places) const {
  Indices down = places;
  down.push_back(rows_.count());
  return cut(down, places);
}

}  // namespace ridgeleap
