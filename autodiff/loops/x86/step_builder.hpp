#pragma once

#include <map>

#include "steps.hpp"

namespace symgrad::detail::loops::x86 {

/// Appends steps, and turns traced primitives into those that the instruction set has.
class StepBuilder final : public Tracer {
 public:
  explicit StepBuilder(bool has_avx512) : has_avx512(has_avx512) {}

  int record(Primitive primitive, DType dtype, std::array<int, 3> in, std::int64_t immediate) override;
  int trace(const MapInstruction& op, const std::array<int, 3>& operands);

  /// Gives the step the current number of lanes, unless it works on general registers.
  int add(Step step);
  /// Adds a step with the bank and dtype of `model`.
  int add_like(int model, Action action, int operand);
  int constant(DType dtype, Word bits);
  int index_constant(std::int64_t number);
  int on_indices(Primitive primitive, int a, int b);

  /// Converts between a mask and int32 lanes of 0 or 1.
  int to_numbers(int mask);
  int to_mask(int numbers);
  /// The mask in the form that selects among lanes of `dtype`.
  int mask_for(DType dtype, int mask);

  const Step& operator[](int value) const { return steps.by_value[value]; }
  Bank mask_bank() const { return has_avx512 ? Bank::mask : Bank::vector; }

  const bool has_avx512;
  int lanes = 1;
  Steps steps;
  std::size_t first_reusable = 0;  // No comparison from before this place in the order is used again.

 private:
  int primitive(Primitive primitive, Bank bank, DType dtype, std::array<int, 3> in, std::int64_t immediate = 0);
  int pooled(const Step& constant);
  int on_masks(Primitive primitive, const std::array<int, 3>& in);
  int compare(Primitive primitive, DType dtype, int a, int b);
  int keep_where(DType dtype, int mask, int value);
  int multiply_int64(int a, int b);
  int negate(int mask) { return on_masks(Primitive::bit_xor, {mask, constant(DType::boolean, 1), -1}); }

  std::map<std::pair<Word, int>, int> constants_;
  int first_of_trace_ = 0;
};

}  // namespace symgrad::detail::loops::x86
