#include "validation/folds.hpp"

namespace ridgeleap {

Folds holdout(const FactorizationPointer& factorization, const RowSet& held_out,
              const std::optional<Rows>& training_rows) {
  return {.count = 1,
          .n_targets = factorization->n_targets(),
          .make = [=](Index) { return Fold{factorization, held_out}; },
          .make_whole = [=] { return factorization; },
          .training_rows = [=](Index) { return training_rows.value(); }};
}

Folds block_folds(const std::shared_ptr<const RowBlocks>& blocks, std::vector<BlockSplit> splits,
                  const BlockSet& whole, const SolverOptions& options) {
  BlockSet tested;
  for (const BlockSplit& split : splits)
    tested.insert(tested.end(), split.test.begin(), split.test.end());
  const auto factorizer = std::make_shared<const Factorizer>(blocks, options, tested);
  const auto shared = std::make_shared<const std::vector<BlockSplit>>(std::move(splits));
  const auto make = [=](Index i) {
    const auto& [train, test] = (*shared)[i];
    Fold fold{factorizer->factorize(train, i + 1), {}};
    if (blocks->rows()) fold.held_out.rows = blocks->rows(test);
    if (factorizer->solver() == Solver::kDirect) fold.held_out.summary = blocks->summary(test);
    return fold;
  };
  std::function<FactorizationPointer()> make_whole;
  if (!whole.empty()) make_whole = [=] { return factorizer->factorize(whole, 0); };
  return {.count = std::ssize(*shared),
          .side = factorizer->side(),
          .n_targets = blocks->columns() - blocks->n_features(),
          .make = make,
          .make_whole = make_whole,
          .training_rows = [=](Index i) { return blocks->rows((*shared)[i].train); }};
}

}  // namespace ridgeleap
