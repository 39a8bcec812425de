// Scoring grids on folds.
#include "bindings/arrays.hpp"
#include "validation/cross_validator.hpp"

namespace ridgeleap {

namespace {

using Runs = std::vector<std::pair<Index, Index>>;
using Filters = std::vector<const SpectralFilter*>;

// For a CrossValidator or TrainingLosses.
template <class Folded>
Array losses(Folded& folded, const GridArrays& arrays, std::string_view loss, bool per_target,
             const std::optional<ArrayOf<Index>>& targets,
             const std::optional<py::function>& report) {
  const Grid grid = to_grid(arrays);
  const LossQuery query{
      loss_named(loss),
      targets ? to_indices(*targets, folded.n_targets()) : to_indices({0, folded.n_targets()}),
      per_target};
  require(std::ranges::adjacent_find(query.targets, std::greater_equal<>()) == query.targets.end(),
          "the targets do not ascend");
  Array out({folded.size(), std::ssize(grid.l2), grid.rates.cols, std::ssize(grid.steps),
             query.outputs()});
  double* data = out.mutable_data();
  std::atomic<Index> finished = 0;
  released([&] { folded.losses(grid, query, data, finished); },
           [&] {
             if (report) (*report)(finished.load());
           });
  return out;
}

CrossValidator on_holdout(const FactorizationPointer& whole, const py::object& held_out,
                          const std::optional<Rows>& training_rows,
                          const std::optional<Array>& initial) {
  const RowSet rows = to_row_set(held_out);
  require_alike(*whole, rows);
  if (training_rows) require_alike(*whole, {training_rows});
  return {holdout(whole, rows, training_rows),
          to_start(initial, whole->n_features(), whole->n_targets())};
}

std::shared_ptr<RowBlocks> blocks_of_rows(const Rows& rows,
                                          const std::optional<ArrayOf<Index>>& order,
                                          const ArrayOf<Index>& bounds) {
  const Index listed = order ? order->size() : rows.count();
  Indices ends = to_indices(bounds, listed + 1);
  require(ends.size() > 1 && ends.front() == 0 &&
              std::ranges::adjacent_find(ends, std::greater_equal<>()) == ends.end(),
          "the blocks' bounds do not ascend from 0");
  return std::make_shared<RowBlocks>(
      rows, order ? std::make_shared<const Indices>(to_indices(*order, rows.count())) : nullptr,
      std::move(ends));
}

std::shared_ptr<RowBlocks> blocks_of_moments(std::vector<SummaryPointer> parts) {
  require(!parts.empty(), "there are no blocks");
  for (const SummaryPointer& part : parts) {
    require(part && part->n_features == parts[0]->n_features &&
                part->factor.cols() == parts[0]->factor.cols(),
            "the moments have different columns");
  }
  return std::make_shared<RowBlocks>(std::move(parts));
}

BlockSet to_block_set(const Runs& runs, const RowBlocks& blocks) {
  require(!runs.empty(), "a set of blocks is empty");
  BlockSet set;
  for (const auto& [begin, end] : runs) {
    require(0 <= begin && begin < end && end <= blocks.size(), "a run of blocks is out of range");
    set.push_back({begin, end});
  }
  return set;
}

CrossValidator on_blocks(const std::shared_ptr<const RowBlocks>& blocks,
                         const std::vector<std::pair<Runs, Runs>>& listed, const Runs& whole,
                         const SolverOptions& options, const std::optional<Array>& initial) {
  require(!listed.empty(), "there are no folds");
  std::vector<BlockSplit> splits;
  splits.reserve(listed.size());
  for (const auto& [train, test] : listed)
    splits.push_back({to_block_set(train, *blocks), to_block_set(test, *blocks)});
  const BlockSet all = whole.empty() ? BlockSet() : to_block_set(whole, *blocks);
  Start start = to_start(initial, blocks->n_features(), blocks->columns() - blocks->n_features());
  return released([&] {
    return CrossValidator(block_folds(blocks, std::move(splits), all, options), std::move(start));
  });
}

Array largest_eigenvalues(CrossValidator& validator, const Array& l2) {
  const Span penalties = as_span(l2);
  return to_array(released([&] { return validator.largest_eigenvalues(penalties); }));
}

Array fold_predictions(CrossValidator& validator, const GridArrays& arrays, Index fold,
                       const Array& table) {
  require(0 <= fold && fold < validator.size(), "no such fold");
  const Grid grid = to_grid(arrays);
  const std::vector<Setting> settings = to_settings(table, {grid.filter});
  return to_array(released([&] { return validator.predictions(grid, fold, settings); }));
}

std::vector<Setting> chosen_settings(const CrossValidator& validator, const Array& table,
                                     const Filters& filters, bool own_targets) {
  std::vector<Setting> settings = to_settings(table, filters);
  require(own_targets ? std::ssize(settings) == validator.n_targets() : !settings.empty(),
          "each target needs its setting");
  return settings;
}

py::list predictions(CrossValidator& validator, const Array& table, const Filters& filters,
                     bool own_targets) {
  const std::vector<Setting> settings = chosen_settings(validator, table, filters, own_targets);
  py::list by_fold;
  for (Matrix& own : released([&] { return validator.predictions(settings, own_targets); }))
    by_fold.append(to_array(std::move(own)));
  return by_fold;
}

py::tuple refit(const CrossValidator& validator, const Array& table, const Filters& filters,
                bool own_targets) {
  std::vector<Setting> settings = chosen_settings(validator, table, filters, own_targets);
  auto [found, left, singular] = released([&] {
    const Refit fit = validator.refit(std::move(settings), own_targets);
    return std::tuple(fit.coefficients(), fit.distances_left(), fit.is_singular());
  });
  return py::make_tuple(to_array(std::move(found.coefficients)), to_array(found.intercepts),
                        to_array(left), singular);
}

}  // namespace

void register_validation(py::module_& module) {
  using py::arg;
  py::classh<RowBlocks>(module, "RowBlocks")
      .def_static("of_rows", blocks_of_rows, arg("rows"), arg("order"), arg("bounds"))
      .def_static("of_moments", blocks_of_moments, arg("parts"));

  py::classh<TrainingLosses>(module, "TrainingLosses")
      .def("losses", losses<const TrainingLosses>, arg("grid"), arg("loss"), arg("per_target"),
           arg("targets") = py::none(), arg("report") = py::none());

  py::classh<CrossValidator>(module, "CrossValidator")
      .def_static("on_holdout", on_holdout, arg("whole").none(false), arg("held_out"),
                  arg("training_rows"), arg("start"))
      .def_static("on_blocks", on_blocks, arg("blocks").none(false), arg("splits"), arg("whole"),
                  arg("options"), arg("start"))
      .def("__len__", &CrossValidator::size)
      .def_property_readonly("whole", &CrossValidator::whole)
      .def("largest_eigenvalues", largest_eigenvalues, arg("l2"))
      .def("losses", losses<CrossValidator>, arg("grid"), arg("loss"), arg("per_target"),
           arg("targets") = py::none(), arg("report") = py::none())
      .def("fold_predictions", fold_predictions, arg("grid"), arg("fold"), arg("settings"))
      .def("predictions", predictions, arg("settings"), arg("filters"), arg("own_targets"))
      .def("refit", refit, arg("settings"), arg("filters"), arg("own_targets"))
      .def(
          "training_losses",
          [](CrossValidator& validator, const GridArrays& arrays) {
            const Grid grid = to_grid(arrays);
            return released([&] { return validator.training_losses(grid); });
          },
          arg("grid"))
      .def("on_training_rows", [](const CrossValidator& validator) {
        return released([&] { return validator.on_training_rows(); });
      });
}

}  // namespace ridgeleap
