#include "core/scatter.hpp"

#include "core/limits.hpp"
#include "core/parallel.hpp"
#include "kernels/dispatch.hpp"

namespace ridgeleap {

namespace {

constexpr Index kBlockRows = 128;       // deep enough to amortise a tile, yet held in the cache
constexpr double kSparseFlopCost = 60;  // a scattered update, in dense flops

Index block_rows(Index columns) { return columns <= kGroup ? 2 * kBlockRows : kBlockRows; }

Scatter dense_piece(const Rows& rows, Range piece) {
  Scatter total(rows.width, rows.targets.cols);
  const double unit = rows.total_weight(piece);
  const Index most_rows = std::min(block_rows(rows.columns()), piece.size());
  SelfCentredBlocks blocks(rows, most_rows, unit);
  Matrix work = cross_product_work(most_rows + 1, rows.columns());
  for_each_block(piece, most_rows, [&](Range range) {
    View block = blocks.load(range);
    const auto bridge = block.row(block.rows++);
    total.centre.merge(blocks.centre(), bridge);
    scale(bridge, unit > 0 ? std::sqrt(total.centre.weight / unit) : 0);
    total.add_products(
        block, work,
        rows.memory_of({range.end, std::min(range.end + most_rows, piece.end)}, {0, rows.width}));
    for (Index j = rows.width; j < block.cols; ++j)
      total.target_variances[j - rows.width] += blocks.column_squares()[j] + square(bridge[j]);
  });
  return total;
}

Scatter dense_scatter(const Rows& rows) {
  const double flops =
      static_cast<double>(rows.count() * rows.columns()) * static_cast<double>(rows.width + 60);
  const Index pieces = piece_count(
      flops, std::min<Index>(rows.count() / std::max(6 * kBlockRows, 3 * rows.width), 64));
  return parallel_fold(
      pieces, flops,
      [&](Index i) { return dense_piece(rows, Range{0, rows.count()}.piece(i, pieces)); },
      [](Scatter& total, const Scatter& part) { total.merge(part); });
}

// Uncentred products of sparse features, with each other and with the centred targets.
Matrix sparse_products(const Rows& rows, Range piece, const Centre& centre) {
  const Sparse& sparse = *rows.sparse();
  Matrix sums(rows.width, rows.columns());
  Vector targets(rows.targets.cols);
  for (Index i = piece.begin; i < piece.end; ++i) {
    if (i % 1024 == 0) checkpoint();
    for (Index k = 0; k < rows.targets.cols; ++k) {
      const Index column = rows.width + k;
      targets[k] =
          (rows.targets(rows.position(i), k) - centre.shift[column]) - centre.remainder[column];
    }
    const Range entries = sparse.entries(rows.position(i));
    for (Index a = entries.begin; a < entries.end; ++a) {
      const double weighted = rows.weight(i) * sparse.values[a];
      const auto row = sums.row(sparse.columns[a]);
      for (Index b = a; b < entries.end; ++b) row[sparse.columns[b]] += weighted * sparse.values[b];
      add_scaled(row.subspan(rows.width), weighted, targets);
    }
  }
  return sums;
}

// Centring afterwards is harmless once the nearly full columns have been shifted.
Scatter sparse_scatter(const Rows& rows, double flops) {
  const Spread spread = spread_of(rows);
  const Centre& centre = spread.centre;
  const Rows shifted = subtract_from_sparse(rows, centre.shift);
  const auto merge_flops = 20.0 * static_cast<double>(rows.width * rows.columns());
  const Index pieces = piece_count(flops, static_cast<Index>(std::min(flops / merge_flops, 256.0)));
  const Matrix sums = parallel_sum({0, rows.count()}, pieces, flops, [&](Range piece) {
    return sparse_products(shifted, piece, centre);
  });

  Scatter scatter(rows.width, rows.targets.cols);
  scatter.centre = centre;
  for (Index i = 0; i < rows.width; ++i) {
    for (Index j = i; j < rows.columns(); ++j) {
      const double means = j < rows.width ? centre.remainder[i] * centre.remainder[j] : 0;
      scatter.storage(i, j) = sums(i, j) / centre.weight - means;
    }
    scatter.storage(i, i) = std::max(scatter.storage(i, i), 0.0);
  }
  scatter.target_variances = to_vector(Span(spread.variances).subspan(rows.width));
  return scatter;
}

}  // namespace

Scatter::Scatter(Index features, Index targets)
    : centre(features + targets),
      width(features),
      storage(round_up(features, kGroup), padded_stride(features + targets)),
      target_variances(targets) {}

Vector Scatter::variances() const {
  Vector all(centre.columns());
  for (Index j = 0; j < width; ++j) all[j] = storage(j, j);
  std::ranges::copy(target_variances, all.begin() + width);
  return all;
}

void Scatter::add_products(View block, Matrix& work, Upcoming upcoming) {
  kernels().add_cross_products(as_block(block), as_block(block),
                               as_block(storage.rows_in({0, width})), upcoming, work.data());
}

void Scatter::merge(const Scatter& other) {
  const double mine = centre.weight;
  Vector bridge(centre.columns());
  centre.merge(other.centre, bridge);
  if (centre.weight == 0) return;
  const double keep = mine / centre.weight;
  const double take = other.centre.weight / centre.weight;
  for (Index i = 0; i < width; ++i) {
    double* row = &storage(i, 0);
    const double* theirs = other.storage.row(i).data();
    const double across = bridge[i];
    for (Index j = i; j < centre.columns(); ++j) {
      row[j] = keep * row[j] + take * theirs[j] + across * bridge[j];
    }
  }
  for (Index k = 0; k < std::ssize(target_variances); ++k) {
    target_variances[k] =
        keep * target_variances[k] + take * other.target_variances[k] + square(bridge[width + k]);
  }
}

Scatter scatter_of(const Rows& rows) {
  const auto count = static_cast<double>(rows.count());
  const double per_row = static_cast<double>(rows.entries()) / count;
  const bool scattered =
      kSparseFlopCost * square(per_row) < 2 * square(static_cast<double>(rows.width));
  Scatter scatter =
      rows.sparse() != nullptr && scattered && rows.total_weight({0, rows.count()}) > 0
          ? sparse_scatter(rows, kSparseFlopCost * count * square(per_row + 2) / 2)
          : dense_scatter(rows);
  require_below(scatter.variances(), square(kLargestValue));
  require_below(scatter.centre.shift, kLargestValue);
  return scatter;
}

Scatter scatter_of(ConstView factor, Index width, Centre centre) {
  Scatter scatter(width, factor.cols - width);
  scatter.centre = std::move(centre);
  PaddedBlock buffer(std::min(kBlockRows, factor.rows), factor.cols);
  Matrix work = cross_product_work(std::min(kBlockRows, factor.rows), factor.cols);
  for_each_block({0, factor.rows}, kBlockRows, [&](Range range) {
    copy(factor.rows_in(range), buffer.top(range.size()));
    scatter.add_products(buffer.top(range.size()), work);
  });
  add_column_squares(scatter.target_variances, factor.cols_in({width, factor.cols}));
  return scatter;
}

Vector rounding_noise(const Scatter& scatter, Span inherited) {
  Vector noise(scatter.width);
  for (Index j = 0; j < scatter.width; ++j) {
    noise[j] =
        scatter.centre.rounding(j, scatter.storage(j, j)) + (inherited.empty() ? 0 : inherited[j]);
  }
  return noise;
}

}  // namespace ridgeleap
