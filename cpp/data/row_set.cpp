#include "data/row_set.hpp"

#include "base/parallel.hpp"

namespace ridgeleap {

namespace {

// Keeps all of `parts` alive.
template <class... Parts>
std::shared_ptr<const void> owner_of(Parts... parts) {
  return std::make_shared<const std::tuple<Parts...>>(std::move(parts)...);
}

}  // namespace

Rows with_features(const Rows& rows, std::shared_ptr<const Matrix> features) {
  Rows result = Rows::of(*features, rows.targets);
  result.weights = rows.weights;
  if (!rows.subset) {
    result.owner = owner_of(std::move(features), rows.owner);
    return result;
  }
  const auto targets = std::make_shared<const Matrix>(reordered(rows.targets, *rows.subset));
  const auto weights = std::make_shared<Vector>();
  for (Index i = 0; !rows.weights.empty() && i < rows.count(); ++i)
    weights->push_back(rows.weight(i));
  result.targets = *targets;
  result.weights = *weights;
  result.owner = owner_of(std::move(features), targets, weights);
  return result;
}

Rows with_scaled_features(const Rows& rows, Span factors) {
  Rows result = rows;
  if (rows.sparse() == nullptr) {
    const auto scales = std::make_shared<Vector>(to_vector(factors));
    for (Index j = 0; j < std::ssize(rows.scales); ++j) (*scales)[j] *= rows.scales[j];
    result.scales = *scales;
    result.owner = owner_of(scales, rows.owner);
    return result;
  }
  Sparse sparse = *rows.sparse();
  const auto values = std::make_shared<Vector>(sparse.starts.back());
  for (Index i = 0; i < rows.count(); ++i) {
    const Range entries = sparse.entries(rows.position(i));
    for (Index at = entries.begin; at < entries.end; ++at)
      (*values)[at] = sparse.values[at] * factors[sparse.columns[at]];
  }
  sparse.values = *values;
  result.features = sparse;
  result.owner = owner_of(values, rows.owner);
  return result;
}

std::optional<Rows> as_sparse(const Rows& rows, Index most_entries) {
  if (most_entries <= 0 || rows.subset) return std::nullopt;
  if (rows.sparse() != nullptr) {
    const Span stored = rows.sparse()->values.first(rows.entries());
    if (std::ssize(stored) - std::ranges::count(stored, 0.0) > most_entries) return std::nullopt;
    return rows;
  }
  const auto storage = std::make_shared<SparseStorage>();
  const Vector no_shift(rows.n_features);
  Matrix strip = Matrix::unset(kGroup, rows.n_features);
  for (Index top = 0; top < rows.count(); top += kGroup) {
    checkpoint();
    const Range some{top, std::min(top + kGroup, rows.count())};
    rows.load(some, {0, rows.n_features}, no_shift, strip.rows_in({0, some.size()}));
    for (Index i = 0; i < some.size(); ++i) {
      const Span row = strip.row(i);
      for (Index j = 0; j < rows.n_features; ++j) {
        if (row[j] != 0) storage->add(j, row[j]);
      }
      storage->end_row();
    }
    if (std::ssize(storage->values) > most_entries) return std::nullopt;
  }
  Rows result = rows;
  result.features = storage->view();
  result.scales = {};
  result.owner = owner_of(storage, rows.owner);
  return result;
}

}  // namespace ridgeleap
