// Rows as the later layers get them, and rows whose features the core has computed.
#pragma once

#include <optional>

#include "data/covariance_factor.hpp"

namespace ridgeleap {

using SummaryPointer = std::shared_ptr<const CovarianceFactor>;

// Some rows themselves, their summary, or both.
struct RowSet {
  std::optional<Rows> rows;
  SummaryPointer summary{};
};

// `rows` with their features replaced by `features`, which has a row for each.
Rows with_features(const Rows& rows, std::shared_ptr<const Matrix> features);

// `rows` with feature j multiplied by factors[j]. Dense rows are not copied.
Rows with_scaled_features(const Rows& rows, Span factors);

// All the stored rows in sparse form, unless that has more than `most_entries`.
std::optional<Rows> as_sparse(const Rows& rows, Index most_entries);

}  // namespace ridgeleap
