// The choice of solver. A new one gets a folder beside the others, a Solver value, and its cases in
// `name_of`, `solver_for`, `factorize_by` and `Factorizer::side`.
//
//     X, of N rows and D features                   Solver   What is decomposed
//     known by summaries, or scored on them         direct   the D × D covariance
//     D ≤ 1.25·N and D ≤ limit                      direct
//     N ≤ limit, and N·D is modest if X is sparse   wide     an N × N covariance in the rows' span
//     anything else                                 Krylov   the covariance on a Krylov subspace
//
// The limit is 8,192. For a sparse X it is 2,048, unless the whole spectrum is needed, which the
// Krylov solver cannot give. A request that is past that solver's limits goes to one of the first
// two after all, if N or D is within 8,192. Standardising wraps any of the three.
//
// A tuned search seldom needs much of the spectrum of an X that is mostly zeros. So it starts on
// the Krylov solver from a side of a few hundred, and turns to a dense one if a space grows to half
// of that.
#pragma once

#include <string_view>

#include "data/row_blocks.hpp"
#include "solvers/factorization.hpp"
#include "solvers/shared_reductions.hpp"
#include "solvers/wide/wide_factorization.hpp"

namespace ridgeleap {

enum class Solver : std::uint8_t { kDirect, kWide, kKrylov };

std::string_view name_of(Solver solver);
// For tests: sends all rows in memory to one solver, or with nothing restores the table.
void force_solver(std::optional<Solver> solver);

struct SolverOptions {
  Intercept intercept = Intercept::kFree;
  bool standardize = false;
  bool needs_spectrum = false;    // every eigenvalue will be asked for
  bool scores_summaries = false;  // the held-out rows are known only by their summary
  Index tuned_targets = 0;        // if the tuner chooses how little to regularise, their number
  std::shared_ptr<SharedReductions> reductions{};  // may be null
};

Solver choose_solver(const RowBlocks& blocks, const SolverOptions& options);

// Factors sets of blocks, such as the folds of one search, doing their common work once.
class Factorizer {
 public:
  // `held_out` lists the blocks that will be scored on.
  Factorizer(std::shared_ptr<const RowBlocks> blocks, const SolverOptions& options,
             const BlockSet& held_out = {});

  Solver solver() const { return solver_; }
  // The side of the matrix that a factorisation decomposes, or about that for a Krylov one.
  Index side() const;
  // `fold` numbers the set from 1, or is 0 for all the training rows. The result keeps a view of
  // the rows.
  FactorizationPointer factorize(const BlockSet& set, Index fold) const;

 private:
  std::shared_ptr<const RowBlocks> blocks_;
  SolverOptions options_;
  Solver solver_ = Solver::kDirect;
  std::optional<WideFactorizer> wide_;
};

// For all of some rows.
FactorizationPointer factorize(const RowSet& rows, const SolverOptions& options);

}  // namespace ridgeleap
