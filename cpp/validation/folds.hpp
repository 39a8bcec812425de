// Training and held-out rows, paired: from a validation set, or from splits of blocks of rows.
#pragma once

#include "solvers/factorize.hpp"

namespace ridgeleap {

struct Fold {
  FactorizationPointer factorization;  // of the training rows
  RowSet held_out;
};

// Folds are made on demand, as there may be too many to hold at once.
struct Folds {
  Index count = 0;
  Index side = 0;  // of the matrix that each decomposes, which tells its time and memory
  Index n_targets = 0;
  std::function<Fold(Index)> make;
  std::function<FactorizationPointer()> make_whole;  // of all training rows; may be empty
  std::function<Rows(Index)> training_rows;          // only if those are in memory
};

Folds holdout(const FactorizationPointer& factorization, const RowSet& held_out,
              const std::optional<Rows>& training_rows);

struct BlockSplit {
  BlockSet train, test;
};

// `whole` lists every training row once. If it is empty, the first fold stands in for them.
Folds block_folds(const std::shared_ptr<const RowBlocks>& blocks, std::vector<BlockSplit> splits,
                  const BlockSet& whole, const SolverOptions& options);

}  // namespace ridgeleap
