#include "data/rows.hpp"

#include <cstring>

#include "base/parallel.hpp"

namespace ridgeleap {

namespace {

constexpr Index kRowsAhead = 6;  // to prefetch: about the latency of memory

void prefetch([[maybe_unused]] const std::byte* from, [[maybe_unused]] Index bytes) {
#ifdef __GNUC__
  for (Index at = 0; at < bytes; at += 64) __builtin_prefetch(from + at);
#endif
}

template <class T>
double read(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return static_cast<double>(value);
}

template <class T>
void load_as(const Dense& dense, const Rows& source, Range rows, Index first, const double* shift,
             View out) {
  const std::byte* corner = dense.data + first * dense.column_stride;
  constexpr Index kSize = sizeof(T);
  if (out.cols <= 4) {  // too narrow to vectorise along the rows
    for (Index j = 0; j < out.cols; ++j) {
      const std::byte* column = corner + j * dense.column_stride;
      const double by = shift[j];
      for (Index i = 0; i < rows.size(); ++i)
        out(i, j) = read<T>(column + source.position(rows.begin + i) * dense.row_stride) - by;
    }
    return;
  }
  if (dense.column_stride == kSize) {
    const bool scattered = source.subset || out.cols * kSize < dense.row_stride;
    for (Index i = 0; i < rows.size(); ++i) {
      const std::byte* from = corner + source.position(rows.begin + i) * dense.row_stride;
      // The processor cannot foresee rows that are picked out or read in part.
      const Index ahead = std::min(rows.begin + i + kRowsAhead, source.count() - 1);
      prefetch(corner + source.position(ahead) * dense.row_stride,
               scattered ? std::min<Index>(out.cols * kSize, 1024) : 0);
      double* to = &out(i, 0);
      for (Index j = 0; j < out.cols; ++j) to[j] = read<T>(from + j * kSize) - shift[j];
    }
    return;
  }
  // A few columns at a time: few streams to read, and whole cache lines to write.
  for (Index left = 0; left < out.cols; left += kGroup) {
    const Index right = std::min(left + kGroup, out.cols);
    for (Index i = 0; i < rows.size(); ++i) {
      const std::byte* from = corner + source.position(rows.begin + i) * dense.row_stride;
      for (Index j = left; j < right; ++j) {
        out(i, j) = read<T>(from + j * dense.column_stride) - shift[j];
      }
    }
  }
}

auto loader(Scalar scalar) {
  switch (scalar) {
    case Scalar::kF32:
      return load_as<float>;
    case Scalar::kI64:
      return load_as<std::int64_t>;
    case Scalar::kI32:
      return load_as<std::int32_t>;
    case Scalar::kI16:
      return load_as<std::int16_t>;
    case Scalar::kI8:
      return load_as<std::int8_t>;
    case Scalar::kU64:
      return load_as<std::uint64_t>;
    case Scalar::kU32:
      return load_as<std::uint32_t>;
    case Scalar::kU16:
      return load_as<std::uint16_t>;
    case Scalar::kU8:
      return load_as<std::uint8_t>;
    default:
      return load_as<double>;
  }
}

void load_sparse(const Sparse& sparse, const Rows& source, Range rows, Index first,
                 const double* shift, View out) {
  for (Index i = 0; i < rows.size(); ++i) {
    for (Index j = 0; j < out.cols; ++j) out(i, j) = -shift[j];
    const Range entries = sparse.entries(source.position(rows.begin + i));
    const auto columns = sparse.columns.subspan(entries.begin, entries.size());
    Index at = std::ranges::lower_bound(columns, first) - columns.begin();
    for (; at < entries.size() && columns[at] < first + out.cols; ++at) {
      out(i, columns[at] - first) += sparse.values[entries.begin + at];
    }
  }
}

}  // namespace

Rows Rows::of(ConstView features, ConstView targets, bool transposed) {
  constexpr Index kSize = sizeof(double);
  const auto* data = std::as_bytes(Span(features.data, 0)).data();
  const Index stride = features.stride * kSize;
  return {.features = transposed ? Dense{data, kSize, stride, Scalar::kF64}
                                 : Dense{data, stride, kSize, Scalar::kF64},
          .n_stored = transposed ? features.cols : features.rows,
          .n_features = transposed ? features.rows : features.cols,
          .targets = targets};
}

double Rows::total_weight(Range rows) const {
  if (weights.empty()) return static_cast<double>(rows.size());
  CompensatedSum sum;
  for (Index i = rows.begin; i < rows.end; ++i) sum.add(weight(i));
  return sum.total;
}

Index Rows::entries() const {
  if (sparse() == nullptr) return count() * n_features;
  Index total = 0;
  for (Index i = 0; i < count(); ++i) total += sparse()->entries(position(i)).size();
  return total;
}

Upcoming Rows::memory_of(Range rows, Range columns) const {
  const Dense* dense = std::get_if<Dense>(&features);
  if (dense == nullptr || rows.size() == 0 || dense->column_stride <= 0 ||
      dense->row_stride < n_features * dense->column_stride)
    return {};
  const std::byte* left = dense->data + columns.begin * dense->column_stride;
  const Index bytes = columns.size() * dense->column_stride;
  const Index stride = dense->row_stride;
  if (subset) return {left, bytes, rows.size(), stride, &(*subset)[rows.begin]};
  if (bytes == stride) return {left + rows.begin * stride, rows.size() * bytes};
  return {left + rows.begin * stride, bytes, rows.size(), stride};
}

Rows Rows::select(const Indices& rows) const {
  Indices positions(rows.size());
  std::ranges::transform(rows, positions.begin(), [&](Index row) { return position(row); });
  Rows selected = *this;
  selected.subset = std::make_shared<const Indices>(std::move(positions));
  return selected;
}

Rows Rows::select(Range rows) const { return select(to_indices(rows)); }

void Rows::load(Range rows, Range columns, Span shift, View out) const {
  const double* by = shift.data() + columns.begin;
  const View left = out.cols_in({0, std::min(columns.end, n_features) - columns.begin});
  const Dense* dense = std::get_if<Dense>(&features);
  if (dense == nullptr) {
    load_sparse(*sparse(), *this, rows, columns.begin, by, left);
  } else if (scales.empty()) {
    loader(dense->scalar)(*dense, *this, rows, columns.begin, by, left);
  } else {
    loader(dense->scalar)(*dense, *this, rows, columns.begin, Vector(left.cols).data(), left);
    scale_columns(left, scales.subspan(columns.begin));
    for (Index i = 0; i < left.rows; ++i) add_scaled(left.row(i), -1, shift.subspan(columns.begin));
  }
  if (columns.end <= n_features) return;
  load_as<double>(std::get<Dense>(of(targets).features), *this, rows, 0, by + left.cols,
                  out.cols_in({left.cols, columns.size()}));
}

Rows subtract_from_sparse(const Rows& rows, Span shift) {
  std::vector<std::int32_t> full;
  for (std::int32_t j = 0; j < rows.n_features; ++j) {
    if (shift[j] != 0) full.push_back(j);
  }
  if (full.empty()) return rows;

  struct Storage : SparseStorage {
    Vector weights;
    Matrix targets;
  };
  auto storage = std::make_shared<Storage>();
  storage->targets = Matrix::unset(rows.count(), rows.targets.cols);
  const Sparse& from = *rows.sparse();
  for (Index i = 0; i < rows.count(); ++i) {
    auto [at, end] = from.entries(rows.position(i));
    for (auto next = full.begin(); at < end || next != full.end();) {
      const bool is_stored = at < end && (next == full.end() || from.columns[at] <= *next);
      const std::int32_t column = is_stored ? from.columns[at] : *next;
      if (next != full.end() && column == *next) ++next;
      storage->add(column, (is_stored ? from.values[at++] : 0) - shift[column]);
    }
    storage->end_row();
    if (!rows.weights.empty()) storage->weights.push_back(rows.weight(i));
    std::ranges::copy(rows.targets.row(rows.position(i)), storage->targets.row(i).begin());
  }
  return {.features = storage->view(),
          .n_stored = rows.count(),
          .n_features = rows.n_features,
          .targets = storage->targets,
          .weights = storage->weights,
          .owner = storage};
}

}  // namespace ridgeleap
