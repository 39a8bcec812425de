#include "solvers/factorize.hpp"

#include <array>
#include <atomic>

#include "base/accuracy.hpp"
#include "base/trace.hpp"
#include "base/tuning.hpp"
#include "solvers/direct/direct_factorization.hpp"
#include "solvers/fallback.hpp"
#include "solvers/krylov/krylov_factorization.hpp"
#include "solvers/standardized.hpp"

namespace ridgeleap {

namespace {

std::atomic<std::optional<Solver>> forced;

Solver solver_for(const Rows& rows, bool prefers_products) {
  const Index side = prefers_products ? kLargestSparseSide : kLargestDenseSide;
  if (rows.n_features <= side && static_cast<double>(rows.n_features) <=
                                     kWidestDirectShape * static_cast<double>(rows.count()))
    return Solver::kDirect;
  if (rows.count() <= side &&
      !(prefers_products && rows.count() * rows.n_features > kMostSparseWideCells))
    return Solver::kWide;
  return Solver::kKrylov;
}

// Whether a column of sparse rows could predict much, and is in far smaller units than the median
// one. A search by products does not look that far down.
bool has_tiny_column(const Rows& rows) {
  const Vector variances = to_vector(Span(column_stats(rows).variances).first(rows.n_features));
  Vector ascending = variances;
  std::erase(ascending, 0.0);
  if (ascending.empty()) return true;
  std::ranges::sort(ascending);
  const double least = kSmallestTunedColumn * ascending[ascending.size() / 2];
  Indices entries(rows.n_features);
  for (Index at = 0, end = rows.entries(); at < end; ++at) {
    const Index j = rows.sparse()->columns[at];
    const bool counts = rows.sparse()->values[at] != 0 && variances[j] > 0 && variances[j] < least;
    if (counts && ++entries[j] > kMostEntriesOfRareColumn) return true;
  }
  return false;
}

// The rows in sparse form, if a tuned search is likely to be done sooner by products with that. It
// goes by the values, so that an array with many zeros gets the result of a sparse matrix.
std::optional<Rows> for_tuning_by_products(const Rows& rows, const SolverOptions& options) {
  if (options.tuned_targets == 0 || options.needs_spectrum) return std::nullopt;
  // One more space finds the largest eigenvalue, and costs less than the others.
  const double spaces =
      static_cast<double>(divide_up(options.tuned_targets, kTargetsPerKrylovSpace)) + 0.5;
  const double for_products = factoring_flops(std::min(rows.count(), rows.n_features)) / spaces -
                              factoring_flops(kTypicalKrylovSize);
  const double affordable = for_products / (kTypicalLanczosSteps * 2 * kSparseEntryCost) -
                            static_cast<double>(rows.count() + rows.n_features);
  const double cells = static_cast<double>(rows.count()) * static_cast<double>(rows.n_features);
  const std::optional<Rows> sparse =
      as_sparse(rows, static_cast<Index>(std::min(affordable, kDensestTunedByProducts * cells)));
  if (!sparse) return std::nullopt;
  const bool suits = options.standardize || !has_tiny_column(*sparse);
  return suits && take_shortcut("krylov: tuned searches") ? sparse : std::nullopt;
}

// The solver, and the rows for it if they are not those that were given.
std::pair<Solver, std::optional<Rows>> choice_for(const RowBlocks& blocks,
                                                  const SolverOptions& options) {
  if (!blocks.rows() || options.scores_summaries) return {Solver::kDirect, {}};
  if (const std::optional<Solver> solver = forced) return {*solver, {}};
  const Rows& rows = *blocks.rows();
  const Solver solver = solver_for(rows, rows.sparse() != nullptr && !options.needs_spectrum);
  if (solver == Solver::kKrylov && rows.sparse() != nullptr) return {solver, {}};
  std::optional<Rows> sparse = for_tuning_by_products(rows, options);
  return {sparse ? Solver::kKrylov : solver, std::move(sparse)};
}

// For rows that share no work with other folds.
FactorizationPointer factorize_by(Solver solver, const Rows& rows, const FactorOptions& options) {
  const auto blocks = std::make_shared<const RowBlocks>(rows);
  const BlockSet all{{0, 1}};
  switch (solver) {
    case Solver::kDirect:
      return direct_factorization(covariance_source(blocks, all), options);
    case Solver::kWide:
      return WideFactorizer(blocks).factorize(all, options);
    case Solver::kKrylov:
      break;
  }
  const Solver slower = solver_for(rows, false);
  if (slower == Solver::kKrylov || forced.load()) return krylov_factorization(rows, options);
  // Where the table has a dense solver too, a space of half its side would cost as much.
  const Index worthwhile = solver_for(rows, true) == Solver::kKrylov
                               ? kMostLanczosVectors
                               : std::min(rows.count(), rows.n_features) / 2;
  return with_fallback(krylov_factorization(rows, options, worthwhile),
                       [=] { return factorize_by(slower, rows, options); });
}

}  // namespace

std::string_view name_of(Solver solver) {
  return std::array{"direct", "wide", "krylov"}.at(static_cast<std::size_t>(solver));
}

void force_solver(std::optional<Solver> solver) { forced = solver; }

Solver choose_solver(const RowBlocks& blocks, const SolverOptions& options) {
  return choice_for(blocks, options).first;
}

Factorizer::Factorizer(std::shared_ptr<const RowBlocks> blocks, const SolverOptions& options,
                       const BlockSet& held_out)
    : blocks_(std::move(blocks)), options_(options) {
  const auto [solver, sparse] = choice_for(*blocks_, options);
  solver_ = solver;
  if (sparse) blocks_ = blocks_->of_other_rows(*sparse);
  note_that_ran(name_of(solver_));
  if (solver_ == Solver::kDirect && blocks_->size() > 1) blocks_->read(held_out);
  // Standardised folds each scale the features their own way, and so have no kernel in common.
  if (solver_ == Solver::kWide && !options.standardize) wide_.emplace(blocks_);
}

Index Factorizer::side() const {
  if (solver_ == Solver::kDirect) return blocks_->n_features();
  return std::min({blocks_->rows()->count(), blocks_->n_features(),
                   solver_ == Solver::kWide ? kLargestDenseSide : kLargestSparseSide});
}

FactorizationPointer Factorizer::factorize(const BlockSet& set, Index fold) const {
  FactorOptions options{.intercept = options_.intercept, .needs_spectrum = options_.needs_spectrum};
  if (wide_) return wide_->factorize(set, options);
  if (solver_ == Solver::kDirect) {
    if (options_.reductions && take_shortcut("shared reductions"))
      options.reduction = options_.reductions->of_fold(fold, side());
    const CovarianceSource source = covariance_source(blocks_, set);
    return options_.standardize ? standardized(source, options, direct_factorization)
                                : direct_factorization(source, options);
  }
  const auto solve = std::bind_front(factorize_by, solver_);
  const Rows rows = blocks_->rows(set);
  return options_.standardize ? standardized(rows, options, solve) : solve(rows, options);
}

FactorizationPointer factorize(const RowSet& rows, const SolverOptions& options) {
  auto blocks = rows.rows ? std::make_shared<const RowBlocks>(*rows.rows)
                          : std::make_shared<const RowBlocks>(std::vector{rows.summary});
  return Factorizer(std::move(blocks), options).factorize({{0, 1}}, 0);
}

}  // namespace ridgeleap
