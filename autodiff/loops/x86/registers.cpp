#include "registers.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "../../tensor/memory.hpp"
#include "liveness.hpp"

namespace symgrad::detail::loops::x86 {
namespace {

constexpr int banks = 3;
constexpr int least_unpinned = 4;  // A step needs at most this many registers of one bank.

bool is_call(const Step& step) { return step.action == Action::call_host || step.action == Action::call_map; }

bool changes_first(const Step& step) { return step.action == Action::next || step.action == Action::end; }

bool commutes(const Step& step) {
  const bool is_symmetric = step.is(Primitive::add) || step.is(Primitive::multiply) || step.is(Primitive::multiply_add);
  return is_symmetric || step.is(Primitive::bit_and) || step.is(Primitive::bit_or) || step.is(Primitive::bit_xor);
}

// A scalar in the frame is narrower than what most instructions would read.
bool may_read_memory(const Step& step, int operand, const Step& value) {
  const bool is_wide = step.lanes > 1 || value.is(Primitive::constant) || value.bank == Bank::general;
  if (step.action == Action::primitive) {
    if (value.bank == Bank::mask || step.is(Primitive::patch)) return false;
    const bool is_comparison = step.primitive >= Primitive::less && step.primitive <= Primitive::not_equal;
    const bool has_scalar_form = is_float(step.dtype) && (step.primitive <= Primitive::scale || is_comparison);
    const bool is_last = operand == 1 || (operand == 2 && step.is(Primitive::multiply_add));
    return step.bank == Bank::general || (is_last && (is_wide || has_scalar_form));
  }
  if (step.action == Action::load || step.action == Action::store) return operand == 2 && value.bank == Bank::general;
  if (step.action == Action::greater || step.action == Action::multiply_halves) return operand == 1 && is_wide;
  if (step.action == Action::check) return operand == 1;
  return step.action != Action::to_index && step.action != Action::upper_half;
}

class Allocator {
 public:
  Allocator(const Steps& steps, std::array<std::uint32_t, banks> available, Encoder& encoder)
      : steps_(steps.by_value),
        live_(steps),
        encoder_(encoder),
        available_(available),
        free_(available),
        homes_(steps_.size()) {}

  Storage run() {
    for (time_ = 0; time_ < std::ssize(live_.order); ++time_) {
      const Step& step = steps_[live_.order[time_]];
      if (step.action == Action::loop) enter_loop(live_.loop_ends[next_loop_++]);
      if (is_call(step)) for_each_held([&](int value) { evict(value); });
      allocate_step(live_.order[time_]);
      if (step.action == Action::end) leave_loop();
    }
    return std::move(storage_);
  }

 private:
  struct Home {
    int reg = -1;
    int offset = -1;  // In the frame or among the constants.
  };

  int bank_of(int value) const { return static_cast<int>(steps_[value].bank); }
  bool has_slot(int value) const { return live_.lives[value].birth >= 0; }
  int slot_bytes(int value) const {
    return steps_[value].bank == Bank::vector && steps_[value].lanes > 1 ? steps_[value].bytes() : 8;
  }
  std::vector<int>& unused_slots(int value) { return unused_slots_[std::countr_zero<unsigned>(slot_bytes(value)) - 3]; }
  bool is_pinned(int value) const {
    return homes_[value].reg >= 0 && (pinned_[bank_of(value)] >> homes_[value].reg & 1) != 0;
  }

  template <class Visit>
  void for_each_held(const Visit& visit) {
    for (int bank = 0; bank < banks; ++bank) {
      for (std::uint32_t held = available_[bank] & ~free_[bank]; held != 0; held &= held - 1) {
        visit(holders_[bank][std::countr_zero(held)]);
      }
    }
  }

  Place memory_of(int value) {
    const Step& step = steps_[value];
    int& offset = homes_[value].offset;
    if (step.action == Action::argument) return {Place::Kind::argument, static_cast<int>(step.immediate) * 8, &step};
    if (offset < 0 && !has_slot(value)) {
      std::vector<Word>& pool = storage_.constants;
      const std::size_t words = step.bank == Bank::vector ? step.bytes() / 8 : 1;
      pool.resize(round_up(std::ssize(pool), static_cast<std::int64_t>(words)));
      offset = static_cast<int>(pool.size() * 8);
      pool.insert(pool.end(), words, repeated(step.immediate, size_of(step.dtype)));
    } else if (offset < 0 && !unused_slots(value).empty()) {
      offset = unused_slots(value).back();
      unused_slots(value).pop_back();
    } else if (offset < 0) {
      offset = static_cast<int>(round_up(storage_.frame_bytes, slot_bytes(value)));
      storage_.frame_bytes = offset + slot_bytes(value);
    }
    return {has_slot(value) ? Place::Kind::frame : Place::Kind::constant, offset, &step};
  }

  Place place_of(int value) {
    return homes_[value].reg >= 0 ? Place{Place::Kind::reg, homes_[value].reg, &steps_[value]} : memory_of(value);
  }

  void free_register(int value) {
    if (homes_[value].reg >= 0) free_[bank_of(value)] |= 1U << std::exchange(homes_[value].reg, -1);
  }

  void free_slot(int value) {
    if (has_slot(value) && homes_[value].offset >= 0)
      unused_slots(value).push_back(std::exchange(homes_[value].offset, -1));
  }

  void evict(int value) {
    if (has_slot(value) && homes_[value].offset < 0) encoder_.move(memory_of(value), place_of(value));
    free_register(value);
  }

  // The low registers have the shorter encodings.
  void give_register(int value, std::uint32_t preferred = 0) {
    const int bank = bank_of(value);
    if (free_[bank] == 0) {
      int victim = -1;
      for (std::uint32_t held = available_[bank] & ~pinned_[bank] & ~locked_[bank]; held != 0; held &= held - 1) {
        const int holder = holders_[bank][std::countr_zero(held)];
        if (victim < 0 || live_.lives[holder].next_use > live_.lives[victim].next_use) victim = holder;
      }
      evict(victim);
    }
    const int reg = std::countr_zero((free_[bank] & preferred) != 0 ? free_[bank] & preferred : free_[bank]);
    free_[bank] &= ~(1U << reg);
    holders_[bank][reg] = value;
    homes_[value].reg = reg;
  }

  void load(int value) {
    if (homes_[value].reg < 0) {
      give_register(value);
      encoder_.move(place_of(value), memory_of(value));
    }
    locked_[bank_of(value)] |= 1U << homes_[value].reg;
  }

  void allocate_step(int value) {
    const Step& step = steps_[value];
    std::array<int, 4> in = step.in;
    for (int i = 0; i < 4; ++i) {
      if (in[i] >= 0) live_.lives[in[i]].next_use = live_.later_uses[time_][i];
    }
    if (changes_first(step) && !is_pinned(in[0])) free_register(in[0]);
    if (commutes(step) && homes_[in[0]].reg < 0 && homes_[in[1]].reg >= 0) std::swap(in[0], in[1]);
    for (const int operand : in) {
      if (operand >= 0 && homes_[operand].reg >= 0) load(operand);
    }
    for (int i = 0; i < 4; ++i) {
      if (in[i] >= 0 && !may_read_memory(step, i, steps_[in[i]])) load(in[i]);
    }
    std::array<Place, 4> places = {};
    std::uint32_t preferred = 0;
    for (int i = 0; i < 4; ++i) places[i] = in[i] >= 0 ? place_of(in[i]) : Place();
    for (const int operand : in) {
      if (operand < 0 || homes_[operand].reg < 0 || is_pinned(operand)) continue;
      const Liveness::Life& life = live_.lives[operand];
      const bool is_kept_in_memory = homes_[operand].offset >= 0 || !has_slot(operand);
      if (life.death > time_ && !(life.next_use == Liveness::never && is_kept_in_memory)) continue;
      if (steps_[operand].bank == step.bank) preferred = 1U << homes_[operand].reg;
      free_register(operand);
    }
    if (step.bank != Bank::none) give_register(value, preferred);
    encoder_.encode(step, step.bank != Bank::none ? place_of(value) : Place(), places);
    locked_ = {};
    for (const int operand : in) {
      if (operand >= 0 && live_.lives[operand].death == time_ && step.action != Action::end) free_slot(operand);
    }
    if (step.bank != Bank::none && live_.lives[value].death < 0) free_register(value);
  }

  // Chooses the outer values that stay in registers throughout the loop that ends at time `end`: its carries, and then
  // those that it uses most, as far as its own values leave room. Constant vectors come last, since they only save a
  // load.
  std::vector<int> choose_pins(int end) {
    std::map<int, int> uses;
    std::array<int, banks> alive = {};
    std::array<int, banks> most_alive = {};
    constexpr int weight_of_carry = 1000;
    constexpr int most_steps_waiting_for_carries = 256;  // A longer loop hides the latency of spilling them.
    for (int time = time_ + 1; time <= end; ++time) {
      const Step& step = steps_[live_.order[time]];
      if (step.action == Action::loop || is_call(step)) return {};
      for (int i = 0; i < 4; ++i) {
        const int operand = step.in[i];
        if (operand < 0 || (steps_[operand].is(Primitive::constant) && steps_[operand].lanes == 1)) continue;
        if (live_.lives[operand].birth < time_) uses[operand] += i == 0 && changes_first(step) ? weight_of_carry : 1;
        const bool is_repeated = std::find(step.in.begin(), step.in.begin() + i, operand) != step.in.begin() + i;
        if (live_.lives[operand].birth > time_ && live_.lives[operand].death == time && !is_repeated)
          --alive[bank_of(operand)];
      }
      const auto bank = static_cast<int>(step.bank);
      if (step.bank != Bank::none) most_alive[bank] = std::max(most_alive[bank], ++alive[bank]);
    }
    std::vector<std::pair<int, int>> ranked(uses.begin(), uses.end());
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<int, int>::second);
    std::ranges::stable_partition(ranked, [&](const auto& use) { return !steps_[use.first].is(Primitive::constant); });
    std::vector<int> pins;
    std::array<int, banks> taken = {};
    for (const auto& [value, weight] : ranked) {
      const int bank = bank_of(value);
      const int total = std::popcount(available_[bank]);
      const bool is_urgent = weight >= weight_of_carry && end - time_ <= most_steps_waiting_for_carries;
      const int wanted = is_urgent ? std::min(most_alive[bank], total * 2 / 3) : most_alive[bank] + 1;
      if (taken[bank] + std::max(least_unpinned, wanted) >= total) continue;
      ++taken[bank];
      pins.push_back(value);
    }
    return pins;
  }

  // Each iteration starts with the pinned values in their registers, and all others in memory.
  void enter_loop(int end) {
    const std::vector<int> pins = choose_pins(end);
    for_each_held([&](int value) {
      if (std::ranges::find(pins, value) == pins.end()) evict(value);
    });
    for (const int value : pins) {
      load(value);
      pinned_[bank_of(value)] |= 1U << homes_[value].reg;
      if (steps_[value].action == Action::carry && live_.lives[value].birth > last_loop_event_) free_slot(value);
    }
    loop_starts_.push_back(last_loop_event_ = time_);
  }

  void leave_loop() {
    for_each_held([&](int value) {
      if (!is_pinned(value)) free_register(value);
    });
    pinned_ = {};
    for (int time = loop_starts_.back(); time <= time_; ++time) {
      for (const int operand : steps_[live_.order[time]].in) {
        if (operand < 0 || live_.lives[operand].death != time_) continue;
        free_register(operand);
        free_slot(operand);
      }
    }
    loop_starts_.pop_back();
    last_loop_event_ = time_;
  }

  const std::vector<Step>& steps_;
  Liveness live_;
  Encoder& encoder_;
  std::array<std::uint32_t, banks> available_, free_;
  std::array<std::uint32_t, banks> pinned_ = {};  // For the whole of the current loop.
  std::array<std::uint32_t, banks> locked_ = {};  // For the current step.
  std::array<std::array<int, 32>, banks> holders_ = {};
  std::vector<Home> homes_;
  std::array<std::vector<int>, 4> unused_slots_;  // Of 8, 16, 32 and 64 bytes.
  std::vector<int> loop_starts_;
  Storage storage_;
  int time_ = 0;
  int last_loop_event_ = -1;  // The last start or end of a loop. Carries since then belong to the next loop.
  std::size_t next_loop_ = 0;
};

}  // namespace

Storage allocate_registers(const Steps& steps, std::array<std::uint32_t, 3> available, Encoder& encoder) {
  return Allocator(steps, available, encoder).run();
}

}  // namespace symgrad::detail::loops::x86
