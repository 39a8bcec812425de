#include "data/covariance.hpp"

#include "base/accuracy.hpp"
#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "linalg/cross_products.hpp"
#include "simd/dispatch.hpp"

namespace ridgeleap {

namespace {

Index block_rows(Index columns) {
  const bool deep = columns <= kGroup || columns > widest_shallow_block(kernels().lanes);
  return (deep ? 2 : 1) * kCovarianceBlockRows;
}

// Calls visit(i) for each row. Just touching a large covariance takes long enough to want threads.
template <class Visit>
void for_each_row(ConstView matrix, Visit visit) {
  const auto flops = static_cast<double>(kFlopsPerValueRead * matrix.rows * matrix.cols);
  const Index pieces = piece_count(flops, matrix.rows);
  parallel_for(pieces, flops, [&](Index piece) {
    const Range rows = Range{0, matrix.rows}.piece(piece, pieces);
    for (Index i = rows.begin; i < rows.end; ++i) visit(i);
  });
}

// Each block's last row is the term √(pq)·d that merges it with the blocks before.
Covariance dense_piece(const Rows& rows, Range piece) {
  Covariance total(rows.n_features, rows.targets.cols);
  const double unit = rows.total_weight(piece);
  const Index most_rows = std::min(block_rows(rows.columns()), piece.size());
  SelfCentredBlocks blocks(rows, most_rows, unit);
  for_each_block(piece, most_rows, [&](Range range) {
    View block = blocks.load(range);
    const auto mean_correction = block.row(block.rows++);
    total.centre.merge(blocks.centre(), mean_correction);
    scale(mean_correction, unit > 0 ? std::sqrt(total.centre.weight / unit) : 0);
    total.add_products(block,
                       rows.memory_of({range.end, std::min(range.end + most_rows, piece.end)},
                                      {0, rows.n_features}));
    for (Index j = rows.n_features; j < block.cols; ++j)
      total.target_variances[j - rows.n_features] +=
          blocks.column_squares()[j] + square(mean_correction[j]);
  });
  return total;
}

// A piece has its own sums to fill and merge, so it must have several times as many rows as
// columns. With fewer rows than that, the threads share each block's products instead.
Covariance dense_covariance(const Rows& rows) {
  const double flops = static_cast<double>(rows.count() * rows.columns()) *
                       static_cast<double>(rows.n_features + kFlopsPerValueRead);
  const Index long_pieces = rows.count() / std::max(6 * kCovarianceBlockRows, 3 * rows.n_features);
  // Products of one band are not shared, so those rows are halved much sooner.
  const Index fewest = rows.n_features <= kBand && rows.count() >= 2 * kCovarianceBlockRows ? 2 : 1;
  const Index pieces = piece_count(flops, std::clamp<Index>(long_pieces, fewest, 64));
  return parallel_fold(
      pieces, flops,
      [&](Index i) { return dense_piece(rows, Range{0, rows.count()}.piece(i, pieces)); },
      [](Covariance& total, const Covariance& part) { total.merge(part); });
}

// Uncentred products of sparse features, with each other and with the centred targets.
Matrix sparse_products(const Rows& rows, Range piece, const SplitMean& centre) {
  const Sparse& sparse = *rows.sparse();
  Matrix sums(rows.n_features, rows.columns());
  Vector targets(rows.targets.cols);
  for (Index i = piece.begin; i < piece.end; ++i) {
    if (i % 1024 == 0) checkpoint();
    for (Index k = 0; k < rows.targets.cols; ++k) {
      const Index column = rows.n_features + k;
      targets[k] =
          (rows.targets(rows.position(i), k) - centre.shift[column]) - centre.remainder[column];
    }
    const Range entries = sparse.entries(rows.position(i));
    for (Index a = entries.begin; a < entries.end; ++a) {
      const double weighted = rows.weight(i) * sparse.values[a];
      const auto row = sums.row(sparse.columns[a]);
      for (Index b = a; b < entries.end; ++b) row[sparse.columns[b]] += weighted * sparse.values[b];
      add_scaled(row.subspan(rows.n_features), weighted, targets);
    }
  }
  return sums;
}

// Centring afterwards is harmless once the nearly full columns have been shifted.
Covariance sparse_covariance(const Rows& rows, double flops) {
  const ColumnStats stats = column_stats(rows);
  const SplitMean& centre = stats.centre;
  const Rows shifted = subtract_from_sparse(rows, centre.shift);
  const auto merge_flops = 20.0 * static_cast<double>(rows.n_features * rows.columns());
  const Index pieces = piece_count(flops, static_cast<Index>(std::min(flops / merge_flops, 256.0)));
  const Matrix sums = parallel_sum({0, rows.count()}, pieces, flops, [&](Range piece) {
    return sparse_products(shifted, piece, centre);
  });

  Covariance covariance(rows.n_features, rows.targets.cols);
  covariance.centre = centre;
  for (Index i = 0; i < rows.n_features; ++i) {
    for (Index j = i; j < rows.columns(); ++j) {
      const double means = j < rows.n_features ? centre.remainder[i] * centre.remainder[j] : 0;
      covariance.storage(i, j) = sums(i, j) / centre.weight - means;
    }
    covariance.storage(i, i) = std::max(covariance.storage(i, i), 0.0);
  }
  covariance.target_variances = to_vector(Span(stats.variances).subspan(rows.n_features));
  return covariance;
}

}  // namespace

Covariance::Covariance(Index features, Index targets)
    : centre(features + targets),
      n_features(features),
      storage(Matrix::unset(round_up(features, kGroup), padded_stride(features + targets))),
      target_variances(targets) {
  for_each_row(storage, [&](Index i) { std::ranges::fill(storage.row(i), 0); });
}

Vector Covariance::variances() const {
  Vector all(centre.columns());
  for (Index j = 0; j < n_features; ++j) all[j] = storage(j, j);
  std::ranges::copy(target_variances, all.begin() + n_features);
  return all;
}

void Covariance::add_products(View block, Upcoming upcoming) {
  add_cross_products(block, block, storage.rows_in({0, n_features}), upcoming);
}

void Covariance::merge(const Covariance& other) {
  const double mine = centre.weight;
  Vector mean_correction(centre.columns());
  centre.merge(other.centre, mean_correction);
  if (centre.weight == 0) return;
  const double keep = mine / centre.weight;
  const double take = other.centre.weight / centre.weight;
  for_each_row(covariances(), [&](Index i) {
    double* row = &storage(i, 0);
    const double* theirs = other.storage.row(i).data();
    const double across = mean_correction[i];
    for (Index j = i; j < centre.columns(); ++j) {
      row[j] = keep * row[j] + take * theirs[j] + across * mean_correction[j];
    }
  });
  for (Index k = 0; k < std::ssize(target_variances); ++k) {
    target_variances[k] = keep * target_variances[k] + take * other.target_variances[k] +
                          square(mean_correction[n_features + k]);
  }
}

Covariance covariance_of(const Rows& rows) {
  const auto count = static_cast<double>(rows.count());
  const double per_row = static_cast<double>(rows.entries()) / count;
  const bool is_sparse_enough =
      kSparseFlopCost * square(per_row) < 2 * square(static_cast<double>(rows.n_features));
  Covariance covariance =
      rows.sparse() != nullptr && is_sparse_enough && rows.total_weight({0, rows.count()}) > 0
          ? sparse_covariance(rows, kSparseFlopCost * count * square(per_row + 2) / 2)
          : dense_covariance(rows);
  require_below(covariance.variances(), square(kLargestValue));
  require_below(covariance.centre.shift, kLargestValue);
  return covariance;
}

Covariance covariance_of(ConstView factor, Index n_features, SplitMean centre) {
  Covariance covariance(n_features, factor.cols - n_features);
  covariance.centre = std::move(centre);
  PaddedBlock buffer(std::min(kCovarianceBlockRows, factor.rows), factor.cols);
  for_each_block({0, factor.rows}, kCovarianceBlockRows, [&](Range range) {
    copy(factor.rows_in(range), buffer.top(range.size()));
    covariance.add_products(buffer.top(range.size()));
  });
  add_column_squares(covariance.target_variances, factor.cols_in({n_features, factor.cols}));
  return covariance;
}

Vector rounding_noise(const Covariance& covariance, Span inherited) {
  Vector noise(covariance.n_features);
  for (Index j = 0; j < covariance.n_features; ++j) {
    noise[j] = covariance.centre.rounding(j, covariance.storage(j, j)) +
               (inherited.empty() ? 0 : inherited[j]);
  }
  return noise;
}

}  // namespace ridgeleap
