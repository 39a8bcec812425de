#include "core/centred_rows.hpp"

#include <array>

#include "core/blas.hpp"
#include "core/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr Index kTileRows = 128;
constexpr Index kTileColumns = 512;
constexpr double kSparseEntryCost = 60;  // in dense flops

// Calls visit(rows, columns, tile) for cache-sized centred tiles.
template <class Visit>
void for_each_tile(const Rows& source, const Centre& centre, Range rows, Range columns,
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

// Vectors side by side, so that one stored entry touches one cache line.
Matrix interleaved(ConstView vectors, Index batch) {
  Matrix result(vectors.cols, batch);
  copy_transposed(vectors, result);
  return result;
}

// Calls narrow or wide with each batch of vectors.
template <class Narrow, class Wide>
void for_each_batch(Index vectors, Narrow narrow, Wide wide) {
  for (Index first = 0; first < vectors; first += kGroup) {
    const Range batch{first, std::min(first + kGroup, vectors)};
    batch.size() <= 2 ? narrow(batch) : wide(batch);
  }
}

}  // namespace

CentredRows::CentredRows(const Rows& rows, Centre centre)
    : rows_(rows), centre_(std::move(centre)), entries_(rows.entries()) {
  const Index full =
      rows.width - std::count(centre_.shift.begin(), centre_.shift.begin() + rows.width, 0.0);
  if (rows.sparse() != nullptr && 4 * full <= rows.width) {
    rows_ = subtract_from_sparse(rows, centre_.shift);
    entries_ = rows_.entries();
    shifted_sparse_ = true;
  }
}

Matrix CentredRows::times(ConstView vectors) const {
  if (!shifted_sparse_) return dense_times(vectors);
  Matrix out = Matrix::unset(vectors.rows, count());
  for_each_batch(
      vectors.rows, [&](Range some) { sparse_times<2>(vectors.rows_in(some), out.rows_in(some)); },
      [&](Range some) { sparse_times<kGroup>(vectors.rows_in(some), out.rows_in(some)); });
  return out;
}

Matrix CentredRows::transposed_times(ConstView vectors) const {
  if (!shifted_sparse_) return dense_transposed_times(vectors);
  Matrix out = Matrix::unset(vectors.rows, width());
  for_each_batch(
      vectors.rows,
      [&](Range some) { sparse_transposed_times<2>(vectors.rows_in(some), out.rows_in(some)); },
      [&](Range some) {
        sparse_transposed_times<kGroup>(vectors.rows_in(some), out.rows_in(some));
      });
  return out;
}

Matrix CentredRows::dense_times(ConstView vectors) const {
  Matrix out(vectors.rows, count());
  const double flops =
      static_cast<double>(count() * width()) * static_cast<double>(2 * vectors.rows + 40);
  const Index pieces = piece_count(flops, count() / 64);
  parallel_for(pieces, flops, [&](Index i) {
    for_each_tile(rows_, centre_, Range{0, count()}.piece(i, pieces), {0, width()},
                  [&](Range rows, Range columns, ConstView tile) {
                    multiply(vectors.cols_in(columns), tile, Form::kTransposed, out.cols_in(rows),
                             1, 1);
                  });
  });
  return out;
}

Matrix CentredRows::dense_transposed_times(ConstView vectors) const {
  Matrix out(vectors.rows, width());
  const double flops =
      static_cast<double>(count() * width()) * static_cast<double>(2 * vectors.rows + 40);
  const Index pieces = piece_count(flops, width() / kTileColumns);
  parallel_for(pieces, flops, [&](Index i) {
    for_each_tile(rows_, centre_, {0, count()}, Range{0, width()}.piece(i, pieces),
                  [&](Range rows, Range columns, ConstView tile) {
                    multiply(vectors.cols_in(rows), tile, Form::kPlain, out.cols_in(columns), 1, 1);
                  });
  });
  return out;
}

template <Index kBatch>
void CentredRows::sparse_times(ConstView vectors, View out) const {
  const Sparse& sparse = *rows_.sparse();
  const Matrix side_by_side = interleaved(vectors, kBatch);
  std::array<double, kBatch> of_centre{};
  for (Index v = 0; v < vectors.rows; ++v) of_centre[v] = dot(vectors.row(v), centre_.remainder);

  const double flops = kSparseEntryCost * static_cast<double>(entries_);
  const Index pieces = piece_count(flops, count());
  parallel_for(pieces, flops, [&](Index piece) {
    const Range range = Range{0, count()}.piece(piece, pieces);
    for (Index i = range.begin; i < range.end; ++i) {
      std::array<double, kBatch> sums{};
      const Range entries = sparse.entries(rows_.position(i));
      for (Index at = entries.begin; at < entries.end; ++at) {
        const double* from = side_by_side.data() + sparse.columns[at] * kBatch;
        for (Index v = 0; v < kBatch; ++v) sums[v] += sparse.values[at] * from[v];
      }
      for (Index v = 0; v < vectors.rows; ++v) out(v, i) = sums[v] - of_centre[v];
    }
  });
}

template <Index kBatch>
void CentredRows::sparse_transposed_times(ConstView vectors, View out) const {
  const Sparse& sparse = *rows_.sparse();
  const double flops = kSparseEntryCost * static_cast<double>(entries_);
  const Index pieces = piece_count(flops, std::clamp<Index>(entries_ / (8 * width()), 2, 32));
  const Matrix sums = parallel_sum({0, count()}, pieces, flops, [&](Range range) {
    Matrix side_by_side(width(), kBatch);
    for_each_block(range, 1 << 16, [&](Range some) {
      for (Index i = some.begin; i < some.end; ++i) {
        std::array<double, kBatch> factors{};
        for (Index v = 0; v < vectors.rows; ++v) factors[v] = vectors(v, i);
        const Range entries = sparse.entries(rows_.position(i));
        for (Index at = entries.begin; at < entries.end; ++at) {
          double* to = side_by_side.data() + sparse.columns[at] * kBatch;
          const double value = sparse.values[at];
          for (Index v = 0; v < kBatch; ++v) to[v] += value * factors[v];
        }
      }
    });
    return side_by_side;
  });
  copy_transposed(sums.cols_in({0, vectors.rows}), out);
  for (Index v = 0; v < vectors.rows; ++v) {
    add_scaled(out.row(v), -std::reduce(vectors.row(v).begin(), vectors.row(v).end()),
               centre_.remainder);
  }
}

}  // namespace ridgeleap
