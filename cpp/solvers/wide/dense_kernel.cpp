#include "solvers/wide/dense_kernel.hpp"

#include <optional>

#include "base/parallel.hpp"
#include "linalg/cross_products.hpp"
#include "simd/dispatch.hpp"

namespace ridgeleap {

namespace {

constexpr Index kTileColumns = 128;

// Centred rows, a few features at a time, transposed as the kernels want them.
class FeatureTiles {
 public:
  FeatureTiles(const Rows& rows, Range range, const SplitMean& centre)
      : rows_(&rows),
        range_(range),
        centre_(&centre),
        tile_(kTileColumns, range.size()),
        strip_(kGroup, kTileColumns) {}

  View load(Range features) {
    const View tile = tile_.top(features.size());
    for (Index top = 0; top < range_.size(); top += kGroup) {
      const Range some{top, std::min(top + kGroup, range_.size())};
      const View strip = strip_.rows_in({0, some.size()}).cols_in({0, features.size()});
      rows_->load({range_.begin + some.begin, range_.begin + some.end}, features, centre_->shift,
                  strip);
      kernels().copy_transposed(as_operand(strip), &centre_->remainder[features.begin],
                                as_block(tile.cols_in(some)));
    }
    return tile;
  }

  Upcoming memory_of(Range features) const { return rows_->memory_of(range_, features); }

 private:
  const Rows* rows_;
  Range range_;
  const SplitMean* centre_;
  PaddedBlock tile_;
  Matrix strip_;
};

}  // namespace

Matrix dense_kernel(const Rows& rows, Range range, const SplitMean& centre, const Rows* others,
                    const SplitMean* their_centre) {
  const Index cols = others != nullptr ? others->count() : range.size();
  const double flops =
      static_cast<double>(range.size() + 40) * static_cast<double>(cols * rows.n_features);
  const Index pieces = piece_count(
      flops, std::min<Index>(rows.n_features / std::max(4 * kTileColumns, 2 * cols), 16));
  const Matrix padded = parallel_sum({0, rows.n_features}, pieces, flops, [&](Range piece) {
    Matrix sums(round_up(range.size(), kGroup), padded_stride(cols));
    FeatureTiles ours(rows, range, centre);
    std::optional<FeatureTiles> theirs;
    if (others != nullptr) theirs.emplace(*others, Range{0, cols}, *their_centre);
    for_each_block(piece, kTileColumns, [&](Range features) {
      const Range next{features.end, std::min(features.end + features.size(), piece.end)};
      const View left = ours.load(features);
      add_cross_products(left, theirs ? theirs->load(features) : left,
                         sums.rows_in({0, range.size()}),
                         theirs ? theirs->memory_of(next) : ours.memory_of(next));
    });
    return sums;
  });
  return Matrix(padded.rows_in({0, range.size()}).cols_in({0, cols}));
}

}  // namespace ridgeleap
