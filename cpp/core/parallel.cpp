#include "core/parallel.hpp"

#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace ridgeleap {

using Clock = std::chrono::steady_clock;

struct Call::State {
  std::function<void()> poll;
  Clock::time_point next_poll;
};

namespace {

constexpr double kFlopsPerThread = 4e6;  // about twice the cost of starting and joining one
constexpr auto kPollInterval = std::chrono::milliseconds(100);
constexpr auto kSpin = std::chrono::microseconds(200);  // shorter than waking a sleeping core

std::atomic<int> budget = 1;
std::atomic<int> busy = 0;

struct Cancelled : std::exception {};

// One parallel_for.
class Loop {
 public:
  Loop(Index count, const std::function<void(Index)>& task);

  void work() noexcept;
  void await(Index index);
  void finish(std::vector<std::thread>& helpers);
  bool cancelled() const { return failed_ || (outer_ != nullptr && outer_->cancelled()); }

 private:
  void fail(std::exception_ptr error);

  const std::function<void(Index)>* task_;
  Index count_;
  Loop* outer_;
  std::atomic<Index> next_ = 0, finished_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

thread_local Call::State* current_call = nullptr;
thread_local Loop* current_loop = nullptr;

Loop::Loop(Index count, const std::function<void(Index)>& task)
    : task_(&task), count_(count), outer_(current_loop) {}

void Loop::fail(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  if (!failed_.exchange(true)) error_ = std::move(error);
  changed_.notify_all();
}

void Loop::work() noexcept {
  Loop* const before = std::exchange(current_loop, this);
  try {
    for (Index index = next_++; index < count_; index = next_++) {
      checkpoint();
      (*task_)(index);
      const std::scoped_lock lock(mutex_);
      ++finished_;
      changed_.notify_all();
    }
  } catch (...) {
    fail(std::current_exception());
  }
  current_loop = before;
}

void Loop::await(Index index) {
  if (finished_ >= index) return;
  const auto sleep_at = Clock::now() + kSpin;
  while (finished_ < index && Clock::now() < sleep_at) std::this_thread::yield();
  while (finished_ < index) {
    if (failed_) throw Cancelled();
    checkpoint();
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kPollInterval, [&] { return finished_ >= index || failed_; });
  }
}

void Loop::finish(std::vector<std::thread>& helpers) {
  try {
    await(count_);
  } catch (...) {
    fail(std::current_exception());
  }
  for (std::thread& helper : helpers) helper.join();
  if (error_) std::rethrow_exception(error_);
}

bool claim_thread() {
  int seen = busy;
  while (seen < budget) {
    if (busy.compare_exchange_weak(seen, seen + 1)) return true;
  }
  return false;
}

}  // namespace

void set_thread_budget(int threads) { budget = threads; }

void forget_other_threads() { busy = 0; }

Call::Call(std::function<void()> poll)
    : state_(new State{std::move(poll), Clock::now() + kPollInterval}),
      outer_(std::exchange(current_call, state_.get())) {
  ++busy;
}

Call::~Call() {
  --busy;
  current_call = outer_;
}

void checkpoint() {
  if (current_loop != nullptr && current_loop->cancelled()) throw Cancelled();
  if (current_call != nullptr && Clock::now() >= current_call->next_poll) {
    current_call->poll();
    current_call->next_poll = Clock::now() + kPollInterval;
  }
}

Index piece_count(double flops, Index most) {
  const double pieces = std::min(flops / kFlopsPerThread, static_cast<double>(most));
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(std::max(pieces, 1.0))));
}

void parallel_for(Index count, double flops, const std::function<void(Index)>& task) {
  Loop loop(count, task);
  const double worthwhile = std::min(static_cast<double>(count), flops / kFlopsPerThread);
  const auto wanted = static_cast<Index>(std::min<double>(worthwhile, budget)) - 1;
  std::vector<std::thread> helpers;
  helpers.reserve(std::max<Index>(wanted, 0));
  while (std::ssize(helpers) < wanted && claim_thread()) {
    try {
      helpers.emplace_back([&loop] {
        loop.work();
        --busy;
      });
    } catch (const std::exception&) {  // no room for a thread: the others do its share
      --busy;
      break;
    }
  }
  loop.work();
  loop.finish(helpers);
}

void await_earlier_tasks(Index index) { current_loop->await(index); }

Matrix parallel_sum(Range range, Index pieces, double flops,
                    const std::function<Matrix(Range)>& compute) {
  return parallel_fold(
      pieces, flops, [&](Index i) { return compute(range.piece(i, pieces)); },
      [](Matrix& total, const Matrix& part) { add_scaled(total.values(), 1, part.values()); });
}

}  // namespace ridgeleap
