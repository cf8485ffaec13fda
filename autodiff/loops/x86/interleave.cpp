// A list scheduler. It takes the steps in order, and fills each stall with a later step that is ready. It does not
// count registers: the spills that it causes cost less than the stalls.
#include "interleave.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

namespace symgrad::detail::loops::x86 {
namespace {

// These two count steps.
constexpr int most_interleaved_steps = 4096;  // A longer body would take too long, and has enough to overlap as it is.
constexpr int look_ahead = 96;

constexpr int never = std::numeric_limits<int>::max();

// In issue slots, of which a cycle has two.
int latency_of(const Step& step) {
  if (step.action != Action::primitive || !is_float(step.dtype)) return 2;
  if (step.is(Primitive::divide) || step.is(Primitive::square_root)) return 24;
  return step.primitive <= Primitive::multiply_add || step.is(Primitive::scale) ? 8 : 2;
}

class Interleaver {
 public:
  Interleaver(const Steps& steps, std::span<const int> body)
      : steps_(steps.by_value), body_(body), entries_(body.size()) {
    std::map<std::pair<int, std::int64_t>, int> last_stores;  // By address and offset.
    for (int i = 0; i < std::ssize(body_); ++i) {
      Entry& entry = entries_[i];
      std::ranges::transform(step(i).in, entry.after.begin(), [&](int value) { return place_of(value); });
      const Action action = step(i).action;
      if (action == Action::load || action == Action::store) {
        int& last_store = last_stores.try_emplace({step(i).in[0], step(i).immediate}, -1).first->second;
        entry.after[last_store_entry] = action == Action::store ? std::exchange(last_store, i) : last_store;
      }
      const auto is_ready = [&](int j) { return j < 0 || entries_[j].is_deferred; };
      const bool only_fetches = action == Action::load || action == Action::splat || action == Action::first_lanes;
      entry.is_deferred = only_fetches && std::ranges::all_of(entry.after, is_ready);
    }
  }

  std::vector<int> run() {
    for (int first = 0; first < std::ssize(body_); ++first) {
      while (!entries_[first].is_issued && !entries_[first].is_deferred) issue(choose(first));
    }
    for (int i = 0; i < std::ssize(body_); ++i) issue(i);
    return std::move(order_);
  }

 private:
  static constexpr int last_store_entry = 4;

  struct Entry {
    std::array<int, 5> after = {-1, -1, -1, -1, -1};  // Its four operands, and then the last store to its address.
    int ready_time = 0;                               // When its result is available.
    bool is_deferred = false;                         // It is issued just before its first reader.
    bool is_issued = false;
  };

  const Step& step(int i) const { return steps_[body_[i]]; }

  int place_of(int value) const {
    const auto found = std::ranges::lower_bound(body_, value);
    return found != body_.end() && *found == value ? static_cast<int>(found - body_.begin()) : -1;
  }

  // When the operands of a step are ready, or `never` if one has not been issued.
  int start_time(int i) const {
    int start = time_;
    for (const int j : entries_[i].after) {
      if (j >= 0 && !entries_[j].is_deferred)
        start = std::max(start, entries_[j].is_issued ? entries_[j].ready_time : never);
    }
    return start;
  }

  // The first of the steps that stall least.
  int choose(int first) const {
    std::pair best(start_time(first), first);
    bool has_waiting_load = false;
    const int end = std::min(first + look_ahead, static_cast<int>(body_.size()));
    for (int i = first; i < end && best.first > time_; ++i) {
      if (entries_[i].is_deferred || entries_[i].is_issued) continue;
      // A store must follow the loads before it, which may be of the same memory.
      if (!has_waiting_load || step(i).action != Action::store) best = std::min(best, std::pair(start_time(i), i));
      has_waiting_load = has_waiting_load || step(i).action == Action::load;
    }
    return best.second;
  }

  void issue(int i) {
    Entry& entry = entries_[i];
    if (std::exchange(entry.is_issued, true)) return;
    for (; step(i).action == Action::store && next_load_ < i; ++next_load_) {
      if (step(next_load_).action == Action::load) issue(next_load_);
    }
    for (const int j : entry.after) {
      if (j < 0) continue;
      issue(j);
      time_ = std::max(time_, entries_[j].ready_time);
    }
    if (!entry.is_deferred) entry.ready_time = time_++ + latency_of(step(i));
    order_.push_back(body_[i]);
  }

  const std::vector<Step>& steps_;
  std::span<const int> body_;  // Ascending.
  std::vector<Entry> entries_;
  std::vector<int> order_;
  int time_ = 0;
  int next_load_ = 0;  // All loads before this have been issued.
};

}  // namespace

void interleave_chains(Steps& steps, std::size_t first) {
  const std::span<int> body = std::span(steps.order).subspan(first);
  if (std::ssize(body) <= most_interleaved_steps) std::ranges::copy(Interleaver(steps, body).run(), body.begin());
}

}  // namespace symgrad::detail::loops::x86
