#include "variable_lock.hpp"

#include <thread>
#include <utility>

#include "../cpu/spin.hpp"
#include "../graph/node_data.hpp"

namespace symgrad::detail {
namespace {

thread_local VariableLock::Hold* innermost_hold = nullptr;

using namespace std::chrono_literals;

// With more threads than cores, readers that sleep and are woken for every commit push the writer off its core, and
// its steps fall to a tenth. So readers give way by yielding, and a writer keeps its core while it waits.
constexpr auto reader_waits_awake = 3ms;
constexpr auto closer_waits_awake = 200us;
constexpr int spins_before_giving_way = 50;

// False if the time ran out.
template <class Condition>
bool spin_until(const Condition& holds, std::chrono::microseconds longest, bool yields) {
  if (holds()) return true;
  const auto end = std::chrono::steady_clock::now() + longest;
  for (int spins = 0; !holds(); ++spins) {
    if (std::chrono::steady_clock::now() > end) return false;
    if (yields && spins >= spins_before_giving_way) std::this_thread::yield();
    spin_once();
  }
  return true;
}

[[noreturn]] void refuse_nested_change() {
  fail<FailedPrecondition>("a callback of a run cannot change the variables of the Session that runs it");
}

}  // namespace

VariableLock::Hold::Hold(VariableLock& lock, bool is_turn)
    : lock_(lock), is_turn_(is_turn), outer_(std::exchange(innermost_hold, this)) {}

VariableLock::Hold::~Hold() {
  Hold** link = &innermost_hold;
  while (*link != this) link = &(*link)->outer_;
  *link = outer_;
}

bool VariableLock::Hold::is_within(bool turn) const {
  for (const Hold* hold = outer_; hold != nullptr; hold = hold->outer_) {
    if (&hold->lock_ == &lock_ && hold->is_turn_ == turn) return true;
  }
  return false;
}

VariableLock::Shared::Shared(VariableLock& lock, bool is_brief) : Hold(lock, false) {
  if (!is_within(false)) count_ = &lock.enter(is_brief);
}

VariableLock::Shared::~Shared() {
  if (count_ != nullptr) lock_.leave(*count_);
}

VariableLock::Turn::Turn(VariableLock& lock) : Hold(lock, true) {
  if (is_within(true) || is_within(false)) refuse_nested_change();
  const std::uint32_t own = lock.next_turn_++;
  for (std::uint32_t current = lock.current_turn_; current != own; current = lock.current_turn_) {
    lock.current_turn_.wait(current);
  }
}

VariableLock::Turn::~Turn() {
  if (++lock_.current_turn_ != lock_.next_turn_) lock_.current_turn_.notify_all();
}

VariableLock::Exclusive::Exclusive(VariableLock& lock) : Hold(lock, false) {
  if (is_within(false)) refuse_nested_change();
  lock.closer_.lock();
  lock.close();
}

VariableLock::Exclusive::~Exclusive() {
  lock_.open();
  lock_.closer_.unlock();
}

// A reader increments its count and then reads the gate; a writer sets the gate and then reads the counts. So one of
// them sees the other, as in Dekker's algorithm.
std::atomic<int>* VariableLock::try_to_enter(bool is_brief) {
  const Gate gate = gate_;
  if (!admits(gate, is_brief)) return nullptr;
  std::atomic<int>& count = gate == Gate::open ? readers_ : overtakers_;
  ++count;
  if (gate_ == gate) return &count;
  leave(count);
  return nullptr;
}

std::atomic<int>& VariableLock::enter(bool is_brief) {
  std::atomic<int>* count = nullptr;
  const auto has_entered = [&] { return (count = try_to_enter(is_brief)) != nullptr; };
  while (!spin_until(has_entered, reader_waits_awake, true)) {
    std::unique_lock lock(sleep_mutex_);
    const std::uint64_t seen = openings_;
    ++sleeping_readers_;
    gate_changed_.wait(lock, [&] { return openings_ != seen || admits(gate_, is_brief); });
    if (openings_ != seen) return readers_;
    --sleeping_readers_;
  }
  return *count;
}

void VariableLock::leave(std::atomic<int>& count) {
  if (--count > 0 || !closer_sleeps_) return;
  const std::lock_guard lock(sleep_mutex_);
  reader_left_.notify_one();
}

void VariableLock::close() {
  gate_ = Gate::closed;
  const auto is_empty = [&] { return readers_ == 0 && overtakers_ == 0; };
  if (spin_until(is_empty, closer_waits_awake, false)) return;
  std::unique_lock lock(sleep_mutex_);
  closer_sleeps_ = true;
  if (!reader_left_.wait_for(lock, brief_read, is_empty)) {
    gate_ = Gate::brief_only;
    gate_changed_.notify_all();
    reader_left_.wait(lock, [&] { return readers_ == 0; });
    gate_ = Gate::closed;
    reader_left_.wait(lock, is_empty);
  }
  closer_sleeps_ = false;
}

// Sleeping readers are admitted on their behalf, since the next commit might otherwise come before they wake.
void VariableLock::open() {
  gate_ = Gate::open;
  if (sleeping_readers_ == 0) return;
  {
    const std::lock_guard lock(sleep_mutex_);
    readers_ += sleeping_readers_.exchange(0);
    ++openings_;
  }
  gate_changed_.notify_all();
}

}  // namespace symgrad::detail
