#include "solvers/factorize.hpp"

#include <array>
#include <atomic>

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
  FactorizationPointer krylov = krylov_factorization(rows, options);
  const Solver slower = solver_for(rows, false);
  if (slower == Solver::kKrylov || forced.load()) return krylov;
  return with_fallback(std::move(krylov), [=] { return factorize_by(slower, rows, options); });
}

}  // namespace

std::string_view name_of(Solver solver) {
  return std::array{"direct", "wide", "krylov"}.at(static_cast<std::size_t>(solver));
}

void force_solver(std::optional<Solver> solver) { forced = solver; }

Solver choose_solver(const RowBlocks& blocks, const SolverOptions& options) {
  if (!blocks.rows() || options.scores_summaries) return Solver::kDirect;
  if (const std::optional<Solver> solver = forced) return *solver;
  const Rows& rows = *blocks.rows();
  return solver_for(rows, rows.sparse() != nullptr && !options.needs_spectrum);
}

Factorizer::Factorizer(std::shared_ptr<const RowBlocks> blocks, const SolverOptions& options,
                       const BlockSet& held_out)
    : blocks_(std::move(blocks)), options_(options), solver_(choose_solver(*blocks_, options)) {
  note_that_ran(name_of(solver_));
  if (solver_ == Solver::kDirect && blocks_->size() > 1) blocks_->read(held_out);
  // Standardised folds each scale the features their own way, and so have no kernel in common.
  if (solver_ == Solver::kWide && !options.standardize) wide_.emplace(blocks_);
}

Index Factorizer::side() const {
  if (solver_ == Solver::kDirect) return blocks_->n_features();
  return std::min(blocks_->rows()->count(),
                  solver_ == Solver::kWide ? kLargestDenseSide : kLargestSparseSide);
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
