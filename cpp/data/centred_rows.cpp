#include "data/centred_rows.hpp"

#include <bit>

#include "base/accuracy.hpp"
#include "base/errors.hpp"
#include "base/parallel.hpp"
#include "base/tuning.hpp"
#include "linalg/householder.hpp"
#include "simd/dispatch.hpp"

namespace ridgeleap {

namespace {

// A tile of 512 KiB, which stays in the second-level cache.
constexpr Index kTileRows = 128;
constexpr Index kTileColumns = 512;

// Calls visit(rows, columns, tile) for cache-sized centred tiles.
template <class Visit>
void for_each_tile(const Rows& source, const SplitMean& centre, Range rows, Range columns,
                   Visit visit) {
  Matrix buffer =
      Matrix::unset(std::min(rows.size(), kTileRows), std::min(columns.size(), kTileColumns));
  for_each_block(rows, kTileRows, [&](Range some_rows) {
    for_each_block(columns, kTileColumns, [&](Range some_columns) {
      const View tile = buffer.rows_in({0, some_rows.size()}).cols_in({0, some_columns.size()});
      load_centred(source, some_rows, some_columns, centre, tile);
      visit(some_rows, some_columns, tile);
    });
  });
}

// The kernels take 2, 4 or 8 vectors side by side.
Index abreast(Index vectors) {
  return std::max<Index>(static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(vectors))), 2);
}

SparseOperand operand(const Rows& rows, Range range) {
  const Sparse& sparse = *rows.sparse();
  return {sparse.starts.data(), sparse.columns.data(),
          sparse.values.data(), rows.subset ? rows.subset->data() : nullptr,
          range.begin,          range.end};
}

// A copy of sparse rows with only `features`, which are numbered in the order given.
Rows with_features(const Rows& rows, const Indices& features) {
  std::vector<std::int32_t> numbers(rows.n_features, -1);
  for (std::int32_t j = 0; j < std::ssize(features); ++j) numbers[features[j]] = j;
  const auto storage = std::make_shared<SparseStorage>();
  storage->columns.reserve(rows.entries());
  storage->values.reserve(storage->columns.capacity());
  const Sparse& from = *rows.sparse();
  std::vector<std::pair<std::int32_t, double>> row;
  for (Index i = 0; i < rows.count(); ++i) {
    const Range entries = from.entries(rows.position(i));
    require_below(from.values.subspan(entries.begin, entries.size()), kLargestValue);
    row.clear();
    for (Index at = entries.begin; at < entries.end; ++at) {
      const std::int32_t number = numbers[from.columns[at]];
      if (number >= 0) row.emplace_back(number, from.values[at]);
    }
    if (!std::ranges::is_sorted(row)) std::ranges::sort(row);
    for (const auto& [number, value] : row) storage->add(number, value);
    storage->end_row();
  }
  return {.features = storage->view(),
          .n_stored = rows.count(),
          .n_features = std::ssize(features),
          .owner = storage};
}

}  // namespace

Matrix spread_columns(ConstView matrix, const Indices& columns, Index width) {
  Matrix out(matrix.rows, width);
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < matrix.cols; ++j) out(i, columns[j]) = matrix(i, j);
  }
  return out;
}

CentredRows::CentredRows(Rows rows, SplitMean centre)
    : rows_(std::move(rows)), centre_(std::move(centre)) {
  shift_if_sparse();
}

CentredRows::CentredRows(const Rows& rows, SplitMean centre, const Indices& features)
    : rows_(rows), centre_(std::move(centre)) {
  const bool all = std::ssize(features) == rows.n_features && std::ranges::is_sorted(features);
  if (!all && rows.sparse() == nullptr) picked_ = features;
  if (!all && rows.sparse() != nullptr) {
    rows_ = with_features(rows, features);
    centre_.shift = reordered(centre_.shift, features);
    centre_.remainder = reordered(centre_.remainder, features);
  }
  shift_if_sparse();
}

// Shifted columns are full, so with many of them the dense products are the faster.
void CentredRows::shift_if_sparse() {
  const Span shift = Span(centre_.shift).first(rows_.n_features);
  const Index full = rows_.n_features - std::ranges::count(shift, 0.0);
  if (rows_.sparse() == nullptr || kFeaturesPerFullColumn * full > rows_.n_features) return;
  rows_ = subtract_from_sparse(rows_, centre_.shift);
  entries_ = rows_.entries();
  shifted_sparse_ = true;
  centre_starts_ = {0, rows_.n_features};
  centre_columns_.resize(rows_.n_features);
  std::iota(centre_columns_.begin(), centre_columns_.end(), 0);
}

Matrix CentredRows::times(ConstView vectors) const {
  if (!picked_.empty()) return dense_times(spread_columns(vectors, picked_, rows_.n_features));
  if (!shifted_sparse_) return dense_times(vectors);
  Matrix out = Matrix::unset(vectors.rows, count());
  for_each_block({0, vectors.rows}, kGroup, [&](Range some) {
    Matrix features = Matrix::unset(n_features(), abreast(some.size()));
    kernels().copy_transposed(as_operand(vectors.rows_in(some)), nullptr, as_block(features));
    gather(features, out.rows_in(some));
  });
  return out;
}

Matrix CentredRows::transposed_times(ConstView vectors) const {
  if (!picked_.empty()) return gather_columns(dense_transposed_times(vectors), picked_);
  if (!shifted_sparse_) return dense_transposed_times(vectors);
  Matrix out = Matrix::unset(vectors.rows, n_features());
  for_each_block({0, vectors.rows}, kGroup, [&](Range some) {
    copy_transposed(scatter(vectors.rows_in(some)).cols_in({0, some.size()}), out.rows_in(some));
  });
  return out;
}

Matrix CentredRows::kernel_times(ConstView vectors) const {
  if (!shifted_sparse_) return times(transposed_times(vectors));
  Matrix out = Matrix::unset(vectors.rows, count());
  for_each_block({0, vectors.rows}, kGroup,
                 [&](Range some) { gather(scatter(vectors.rows_in(some)), out.rows_in(some)); });
  return out;
}

Matrix CentredRows::dense_times(ConstView vectors) const {
  Matrix out(vectors.rows, count());
  const double flops = static_cast<double>(count() * rows_.n_features) *
                       static_cast<double>(2 * vectors.rows + kFlopsPerValueRead);
  const Index pieces = piece_count(flops, count() / 64);
  parallel_for(pieces, flops, [&](Index i) {
    for_each_tile(rows_, centre_, Range{0, count()}.piece(i, pieces), {0, rows_.n_features},
                  [&](Range rows, Range columns, ConstView tile) {
                    multiply(vectors.cols_in(columns), tile, Form::kTransposed, out.cols_in(rows),
                             1, 1);
                  });
  });
  return out;
}

Matrix CentredRows::dense_transposed_times(ConstView vectors) const {
  Matrix out(vectors.rows, rows_.n_features);
  const double flops = static_cast<double>(count() * rows_.n_features) *
                       static_cast<double>(2 * vectors.rows + kFlopsPerValueRead);
  const Index pieces = piece_count(flops, rows_.n_features / kTileColumns);
  parallel_for(pieces, flops, [&](Index i) {
    for_each_tile(rows_, centre_, {0, count()}, Range{0, rows_.n_features}.piece(i, pieces),
                  [&](Range rows, Range columns, ConstView tile) {
                    multiply(vectors.cols_in(rows), tile, Form::kPlain, out.cols_in(columns), 1, 1);
                  });
  });
  return out;
}

SparseOperand CentredRows::centre_as_row() const {
  return {centre_starts_.data(), centre_columns_.data(), centre_.remainder.data(), nullptr, 0, 1};
}

void CentredRows::gather(const Matrix& features, View out) const {
  std::array<double, kGroup> of_centre{};
  kernels().gather_rows(centre_as_row(), features.cols(), features.data(), of_centre.data());
  const double flops = kSparseEntryCost * static_cast<double>(entries_);
  const Index pieces = piece_count(flops, count());
  parallel_for(pieces, flops, [&](Index piece) {
    Matrix samples = Matrix::unset(kTileRows, features.cols());
    for_each_block(Range{0, count()}.piece(piece, pieces), kTileRows, [&](Range some) {
      kernels().gather_rows(operand(rows_, some), features.cols(), features.data(), samples.data());
      kernels().copy_transposed(
          as_operand(samples.rows_in({0, some.size()}).cols_in({0, out.rows})), of_centre.data(),
          as_block(out.cols_in(some)));
    });
  });
}

Matrix CentredRows::scatter(ConstView vectors) const {
  const double flops = kSparseEntryCost * static_cast<double>(entries_);
  const Index worthwhile = entries_ / (kEntriesPerSummedFeature * n_features());
  const Index fewest = entries_ < kEntriesForTwoThreads ? 1 : 2;
  const Index pieces = piece_count(flops, std::clamp(worthwhile, fewest, kMostSummedPieces));
  Matrix sums = parallel_sum({0, count()}, pieces, flops, [&](Range range) {
    Matrix features(n_features(), abreast(vectors.rows));
    Matrix samples = Matrix::unset(kTileRows, features.cols());
    for_each_block(range, kTileRows, [&](Range some) {
      kernels().copy_transposed(as_operand(vectors.cols_in(some)), nullptr, as_block(samples));
      kernels().scatter_rows(operand(rows_, some), features.cols(), samples.data(),
                             features.data());
    });
    return features;
  });
  std::array<double, kGroup> totals{};
  for (Index v = 0; v < vectors.rows; ++v)
    totals.at(v) = -std::reduce(vectors.row(v).begin(), vectors.row(v).end());
  kernels().scatter_rows(centre_as_row(), sums.cols(), totals.data(), sums.data());
  return sums;
}

}  // namespace ridgeleap
