// The kernel of all the rows, from which each fold's is cut.
//
// With m the mean of all the rows and A the rows less m, it holds the inner products among the
// rows of A and m itself. Any fold's centred rows and mean are combinations of those.
#pragma once

#include <memory>

#include "data/mean.hpp"

namespace ridgeleap {

// May be shared between threads. It keeps a view of the rows.
class SharedKernel {
 public:
  // `stats` are the rows' own.
  SharedKernel(Rows rows, const ColumnStats& stats);

  const Rows& rows() const { return rows_; }
  const Vector& mean() const { return mean_; }
  const SplitMean& centre() const { return centre_; }
  // The length of a row's rounding error, or of the mean's.
  double noise() const { return noise_; }

  // The places among `rows()` of some others, if they are a selection from them.
  std::optional<Indices> places_of(const Rows& others) const;

  // Whether any of those rows is far enough from m for its square to keep its digits.
  bool has_spread(const Indices& places) const;

  // A lower bound on how many of those rows are exact copies of an earlier one among them.
  Index repeats(const Indices& places) const;

  // For each row x of `others`, the products of x − m with the rows `places` of A and then with m.
  Matrix products(const Rows& others, const Indices& places) const;

  // The same for those rows of A themselves, and in a last row for m.
  Matrix among(const Indices& places) const;

 private:
  Matrix cut(const Indices& down, Indices across) const;

  Rows rows_;
  SplitMean centre_;
  Vector mean_;
  double noise_ = 0;
  Matrix kernel_;  // m comes last
};

}  // namespace ridgeleap
