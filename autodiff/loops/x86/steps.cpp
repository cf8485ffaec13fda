#include "steps.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "../../cpu/dispatch.hpp"
#include "../joins.hpp"
#include "interleave.hpp"
#include "step_builder.hpp"

namespace symgrad::detail::loops::x86 {
namespace {

// A loop is unrolled to hide the latency of its formula, unless its body has more ops than this.
constexpr Ref most_repeated_ops = 48;
// Nanoseconds for each element. A map this costly is a long dependency chain, and it pays to overlap four of those.
constexpr double least_chain_cost = 0.1;
// A row of up to this many vectors, whose length is a constant, has no loop.
constexpr std::int64_t most_unrolled_vectors = 4;

// A longer body is emitted only once, with masks. A second, unmasked loop would double the code and save little.
constexpr Ref most_copied_ops = 2000;
// More scalars than this would not stay in registers, and in memory they are smaller than their vectors.
constexpr std::size_t most_early_splats = 32;

/// Where one copy of the body of a `lanes` works.
struct Part {
  int counter = -1;        // In elements, if there is one.
  std::int64_t first = 0;  // More elements to skip.
  int count = -1;          // The number of its active lanes, unless all are.
  int mask = -1;
};

class Selector {
 public:
  Selector(const Kernel& kernel, bool has_avx512)
      : kernel_(kernel), code_(kernel.instructions), b_(has_avx512), values_(code_.size()) {
    b_.steps.by_value.reserve(2 * code_.size());
    b_.steps.order.reserve(2 * code_.size());
  }

  Steps run() {
    for (Ref value = 0; value < std::ssize(code_); ++value) {
      if (code_[value].opcode == Opcode::lanes) {
        select_lanes(value);
        value = static_cast<Ref>(code_[value].immediate);
      } else {
        values_[value] = select(code_[value]);
      }
    }
    return std::move(b_.steps);
  }

 private:
  int effect(Action action, int a, int b, std::int64_t immediate = 0) {
    const int step = b_.add({.action = action, .in = {a, b, -1, -1}, .immediate = immediate});
    if (action != Action::check) b_.first_reusable = b_.steps.order.size();
    return step;
  }

  int begin_loop(int start, int bound, std::int64_t stride) {
    const int counter = b_.add_like(start, Action::carry, start);
    open_.push_back(effect(Action::loop, counter, bound, stride));
    return counter;
  }

  int end_loop() {
    const Step loop = b_[open_.back()];
    open_.pop_back();
    return effect(Action::end, loop.in[0], loop.in[1], loop.immediate);
  }

  // Without AVX-512, only loads of 32 or 64 bits for each lane take a mask, and only if their count varies.
  int lanes_of_access(const Instruction& op, const Part& part) {
    if (part.count < 0) return -1;
    const bool varies = !b_[part.count].is(Primitive::constant);
    const bool takes_mask = b_.has_avx512 || (op.opcode == Opcode::load && size_of(op.dtype) >= 4 && varies);
    return takes_mask ? b_.mask_for(op.dtype, part.mask) : part.count;
  }

  int access(const Instruction& op, int stored, const Part& part) {
    const bool is_bool = op.dtype == DType::boolean;
    Step step = {.action = Action::load, .bank = Bank::vector, .dtype = is_bool ? DType::uint8 : op.dtype};
    step.in = {values_[op.in[0]], part.counter, lanes_of_access(op, part), -1};
    step.immediate = op.immediate + part.first * size_of(op.dtype);
    if (stored < 0) {
      const int loaded = b_.add(step);
      if (held_dtype(step.dtype) == step.dtype) return loaded;
      const int numbers =
          b_.add({.action = Action::copy, .bank = Bank::vector, .dtype = DType::int32, .in = {loaded, -1, -1, -1}});
      return is_bool ? b_.to_mask(numbers) : numbers;
    }
    step.action = Action::store;
    step.bank = Bank::none;
    step.in[3] = is_bool ? b_.to_numbers(stored) : stored;
    return b_.add(step);
  }

  int select(const Instruction& op) {
    std::array<int, 3> in = {};
    std::ranges::transform(op.in, in.begin(), [&](Ref operand) { return operand == none ? -1 : values_[operand]; });
    const auto is_bool = [&](int i) { return code_[op.in[i]].dtype == DType::boolean; };
    // A bool that lasts from one iteration to the next must keep one form.
    const auto carried = [&](int i) { return is_bool(i) ? b_.mask_for(DType::int32, in[i]) : in[i]; };
    switch (op.opcode) {
      case Opcode::argument:
        return b_.add({.action = Action::argument, .bank = Bank::general, .immediate = op.immediate});
      case Opcode::constant:
        return op.kind == Kind::index ? b_.index_constant(op.immediate) : b_.constant(op.dtype, op.immediate);
      case Opcode::add:
        return b_.on_indices(Primitive::add, in[0], in[1]);
      case Opcode::multiply:
        return b_.on_indices(Primitive::multiply, in[0], in[1]);
      case Opcode::shift_right:
        return b_.on_indices(Primitive::shift_right, in[0], b_.index_constant(op.immediate));
      case Opcode::to_index: {
        const int number = is_bool(0) ? b_.to_numbers(in[0]) : in[0];
        return b_.add({Action::to_index, {}, Bank::general, 1, DType::int64, {number, -1, -1, -1}});
      }
      case Opcode::from_index:
        return b_.add({Action::from_index, {}, Bank::vector, 1, DType::int64, {in[0], -1, -1, -1}});
      case Opcode::copy:
        return b_.add_like(in[0], Action::copy, in[0]);
      case Opcode::map:
        if (kernel_.maps[op.immediate].trace != nullptr) return b_.trace(kernel_.maps[op.immediate], in);
        b_.first_reusable = b_.steps.order.size();
        return b_.add({Action::call_map,
                       {},
                       Bank::vector,
                       1,
                       held_dtype(op.dtype),
                       {in[0], in[1], in[2], -1},
                       &op - code_.data()});
      case Opcode::load:
        return access(op, -1, {});
      case Opcode::store:
        return access(op, in[1], {});
      case Opcode::carry: {
        const int initial = carried(0);
        return b_.add_like(initial, Action::carry, initial);
      }
      case Opcode::loop:
        return begin_loop(b_.index_constant(0), in[0], 1);
      case Opcode::leave_unless:
        return effect(Action::leave_unless, in[0], -1);
      case Opcode::next:
        return effect(Action::next, in[0], carried(1));
      case Opcode::end:
        return end_loop();
      case Opcode::check:
        return effect(Action::check, in[0], in[1], op.immediate);
      case Opcode::call:
        return effect(Action::call_host, -1, -1, op.immediate);
      case Opcode::fold:
      case Opcode::lanes:
        break;
    }
    return -1;
  }

  // A vector of copies of a scalar.
  int splat(Ref operand) {
    const auto [entry, is_new] = splats_.try_emplace(operand);
    if (!is_new) return entry->second;
    const Instruction& made = code_[operand];
    if (made.opcode == Opcode::constant) return entry->second = b_.constant(made.dtype, made.immediate);
    const bool is_bool = made.dtype == DType::boolean;
    const int width = std::exchange(b_.lanes, 1);
    const int scalar = is_bool ? b_.to_numbers(values_[operand]) : values_[operand];
    b_.lanes = width;
    const int vector = b_.add_like(scalar, Action::splat, scalar);
    return entry->second = is_bool ? b_.to_mask(vector) : vector;
  }

  // A few scalars are broadcast before the loop. Many are broadcast inside it, where they are needed.
  void splat_scalars(Ref lanes) {
    splats_.clear();
    std::set<Ref> scalars;
    for (Ref value = lanes + 1; value < code_[lanes].immediate; ++value) {
      for (const Ref operand : code_[value].in) {
        if (operand != none && code_[operand].kind == Kind::scalar && code_[operand].opcode != Opcode::constant)
          scalars.insert(operand);
      }
    }
    splats_late_ = scalars.size() > most_early_splats && code_[lanes].immediate - lanes > most_repeated_ops;
    if (splats_late_) return;
    for (const Ref scalar : scalars) splat(scalar);
  }

  int join(const Instruction& fold, int earlier, int term) {
    return b_.trace(kernels<Joins>().op(static_cast<Reducer>(fold.immediate), fold.dtype), {earlier, term, -1});
  }

  void select_body(Ref lanes, Part part) {
    if (splats_late_) splats_.clear();
    b_.first_reusable = b_.steps.order.size();
    if (part.count >= 0) {
      part.mask = b_.add({Action::first_lanes, {}, b_.mask_bank(), 1, code_[lanes].dtype, {part.count, -1, -1, -1}});
    }
    for (Ref value = lanes + 1; value < code_[lanes].immediate; ++value) {
      const Instruction& op = code_[value];
      std::array<int, 3> in = {};
      std::ranges::transform(op.in, in.begin(), [&](Ref operand) {
        return operand == none ? -1 : code_[operand].kind == Kind::scalar ? splat(operand) : values_[operand];
      });
      if (op.opcode == Opcode::map) {
        values_[value] = b_.trace(kernel_.maps[op.immediate], in);
      } else if (op.opcode == Opcode::fold) {
        const int joined = join(op, values_[value], in[0]);
        values_[value] =
            part.mask < 0 ? joined : b_.record(Primitive::select, op.dtype, {part.mask, joined, values_[value]}, 0);
      } else {
        values_[value] = access(op, in[1], part);
      }
    }
  }

  // A copy of the body for each vector from `part` on, up to the element `end`.
  void select_copies(Ref lanes, Part part, std::int64_t end) {
    const std::size_t start = b_.steps.order.size();
    for (; part.first < end; part.first += b_.lanes) {
      if (end - part.first < b_.lanes) part.count = b_.index_constant(end - part.first);
      select_body(lanes, part);
    }
    interleave_chains(b_.steps, start);
  }

  // The unroll factor, which gives about four dependency chains.
  int copies_for(Ref lanes) const {
    const std::span<const Instruction> body = code_.subspan(lanes, code_[lanes].immediate - lanes);
    if (std::ssize(body) > most_repeated_ops) return 1;
    const auto chains = std::ranges::count_if(body, [&](const Instruction& op) {
      return op.opcode == Opcode::map && kernel_.maps[op.immediate].cost >= least_chain_cost;
    });
    return chains == 1 || chains == 2 ? 4 : 2;
  }

  // A loop that carries the partial results of the folds.
  template <class Body>
  void select_loop(std::span<const Ref> folds, int start, int bound, std::int64_t stride, const Body& body) {
    std::vector<int> carries;
    for (const Ref fold : folds)
      carries.push_back(values_[fold] = b_.add_like(values_[fold], Action::carry, values_[fold]));
    body(begin_loop(start, bound, stride));
    // Each carry takes its new value as soon as that is made, so that the old and the new are never both live.
    std::vector<int>& order = b_.steps.order;
    for (std::size_t i = 0; i < folds.size(); ++i) {
      const int joined = std::exchange(values_[folds[i]], carries[i]);
      effect(Action::next, carries[i], joined);
      std::rotate(order.rbegin(), order.rbegin() + 1, std::find(order.rbegin(), order.rend(), joined));
    }
    end_loop();
  }

  void select_vectors(Ref lanes, std::span<const Ref> folds) {
    const Instruction& count = code_[code_[lanes].in[0]];
    const int width = b_.lanes;
    const std::int64_t stride = std::int64_t{copies_for(lanes)} * width;
    const auto select_bulk = [&](int bound) {
      select_loop(folds, b_.index_constant(0), bound, stride,
                  [&](int counter) { select_copies(lanes, {counter}, stride); });
    };
    const bool is_long = code_[lanes].immediate - lanes > most_copied_ops;
    if (count.opcode == Opcode::constant && (!is_long || count.immediate <= width)) {
      const std::int64_t done = count.immediate > most_unrolled_vectors * width ? count.immediate & -stride : 0;
      if (done > 0) select_bulk(b_.index_constant(done));
      return select_copies(lanes, {-1, done}, count.immediate);
    }
    const int total = values_[code_[lanes].in[0]];
    const int bulk =
        is_long ? b_.index_constant(0) : b_.on_indices(Primitive::bit_and, total, b_.index_constant(-stride));
    if (!is_long) select_bulk(bulk);
    select_loop(folds, bulk, total, width, [&](int counter) {
      const int rest = b_.on_indices(Primitive::subtract, total, counter);
      select_copies(lanes, {counter, 0, b_.on_indices(Primitive::smaller, rest, b_.index_constant(width))}, width);
    });
  }

  void select_lanes(Ref lanes) {
    b_.lanes = width_of(code_[lanes]);
    splat_scalars(lanes);
    std::vector<Ref> folds;
    for (Ref value = lanes + 1; value < code_[lanes].immediate; ++value) {
      const Instruction& op = code_[value];
      if (op.opcode != Opcode::fold) continue;
      folds.push_back(value);
      values_[value] = b_.constant(op.dtype, identity_of(static_cast<Reducer>(op.immediate), op.dtype));
    }
    select_vectors(lanes, folds);
    while (b_.lanes > 1) {
      b_.lanes /= 2;
      b_.first_reusable = b_.steps.order.size();
      for (const Ref fold : folds) {
        const int upper = b_.add_like(values_[fold], Action::upper_half, values_[fold]);
        values_[fold] = join(code_[fold], values_[fold], upper);
      }
    }
  }

  const Kernel& kernel_;
  std::span<const Instruction> code_;
  StepBuilder b_;
  std::vector<int> values_;
  std::unordered_map<Ref, int> splats_;
  bool splats_late_ = false;
  std::vector<int> open_;
};

}  // namespace

std::optional<Steps> select_steps(const Kernel& kernel, bool has_avx512) {
  const auto needs_loop = [&](const Instruction& op) {
    return op.opcode == Opcode::map && op.kind == Kind::vector && kernel.maps[op.immediate].trace == nullptr;
  };
  if (std::ranges::any_of(kernel.instructions, needs_loop)) return {};
  return Selector(kernel, has_avx512).run();
}

}  // namespace symgrad::detail::loops::x86
