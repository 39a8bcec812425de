// Parallel loops on short-lived threads, without OpenMP, which hangs after fork. Work is cut by its
// size and never by the thread count, so results do not depend on how many threads ran.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <utility>

#include "base/matrix.hpp"

namespace ridgeleap {

// Loops that this thread starts get help only while fewer threads than this are busy in all calls.
void set_thread_budget(int threads);

// For the child of a fork, where calls that were running on other threads no longer are.
void forget_other_threads();

// Cancels other threads' work and waits for it, before BLAS frees its buffers at exit.
void stop_all_calls();

// Marks the calling thread as busy and lets long work call `poll` on it about ten times a second.
// An exception from `poll` cancels the work and reaches the caller.
class Call {
 public:
  explicit Call(std::function<void()> poll);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  Call(Call&&) = delete;
  Call& operator=(Call&&) = delete;

  void poll_if_due();

 private:
  std::function<void()> poll_;
  std::chrono::steady_clock::time_point next_poll_;
  std::exception_ptr error_;  // thrown again by every later poll
  Call* outer_;
};

// Throws if the work was cancelled. Loops that can run for long call it now and then.
void checkpoint();

// The number of pieces, a power of two up to `most`, that makes each worth a thread's while.
Index piece_count(double flops, Index most);

// Runs task(0), …, task(count − 1), on spare threads too if `flops` in all repay starting them.
void run_tasks(Index count, double flops, const std::function<void(Index)>& task);

template <class Task>
void parallel_for(Index count, double flops, const Task& task) {
  run_tasks(count, flops, std::cref(task));  // a reference needs no allocation
}

// Blocks a task of the innermost parallel_for until the tasks before `index` have finished.
void await_earlier_tasks(Index index);

// Folds compute(0), compute(1), … from the left. Only one value per thread is alive at a time.
template <class Compute, class Merge>
auto parallel_fold(Index count, double flops, Compute compute, Merge merge) {
  std::optional<decltype(compute(0))> total;
  parallel_for(count, flops, [&](Index index) {
    auto part = compute(index);
    await_earlier_tasks(index);
    if (total) {
      merge(*total, part);
    } else {
      total = std::move(part);
    }
  });
  return std::move(total).value();
}

// The sum of compute(piece) over pieces of `range`.
Matrix parallel_sum(Range range, Index pieces, double flops,
                    const std::function<Matrix(Range)>& compute);

// Calls visit(block) for nearly equal blocks of 0..count that hold at most `size` items, as tasks.
template <class Visit>
void parallel_blocks(Index count, Index size, double flops, const Visit& visit) {
  const Index blocks = divide_up(count, size);
  parallel_for(blocks, flops, [&](Index b) { visit(Range{0, count}.piece(b, blocks)); });
}

// The same in turn, for blocks of `range`.
template <class Visit>
void for_each_block(Range range, Index size, Visit visit) {
  const Index count = divide_up(range.size(), size);
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    visit(range.piece(i, count));
  }
}

}  // namespace ridgeleap
