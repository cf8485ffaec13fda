#include "step_builder.hpp"

#include <algorithm>

namespace symgrad::detail::loops::x86 {
namespace {

// How many steps back an equal comparison is sought. The gradients of a product test one value for zero twice.
constexpr std::size_t comparison_reach = 12;

DType mask_dtype(DType dtype) { return size_of(dtype) == 8 ? DType::int64 : DType::int32; }

}  // namespace

int StepBuilder::add(Step step) {
  if (step.bank != Bank::general) step.lanes = static_cast<std::uint8_t>(lanes);
  const auto value = static_cast<int>(steps.by_value.size());
  steps.by_value.push_back(step);
  if (step.action != Action::argument && !step.is(Primitive::constant)) steps.order.push_back(value);
  return value;
}

int StepBuilder::add_like(int model, Action action, int operand) {
  return add(
      {.action = action, .bank = (*this)[model].bank, .dtype = (*this)[model].dtype, .in = {operand, -1, -1, -1}});
}

int StepBuilder::primitive(Primitive primitive, Bank bank, DType dtype, std::array<int, 3> in, std::int64_t immediate) {
  return add({Action::primitive, primitive, bank, 1, dtype, {in[0], in[1], in[2], -1}, immediate});
}

int StepBuilder::pooled(const Step& constant) {
  const int form = (lanes * dtype_count + static_cast<int>(constant.dtype)) * 4 + static_cast<int>(constant.bank);
  const auto [entry, is_new] = constants_.try_emplace({constant.immediate, form});
  if (is_new) entry->second = add(constant);
  return entry->second;
}

int StepBuilder::constant(DType dtype, Word bits) {
  if (dtype == DType::boolean)
    return pooled({.bank = mask_bank(), .dtype = DType::int32, .immediate = bits != 0 ? -1 : 0});
  return pooled({.bank = Bank::vector, .dtype = held_dtype(dtype), .immediate = static_cast<std::int64_t>(bits)});
}

int StepBuilder::index_constant(std::int64_t number) { return pooled({.bank = Bank::general, .immediate = number}); }

int StepBuilder::on_indices(Primitive operation, int a, int b) {
  return primitive(operation, Bank::general, DType::int64, {a, b, -1});
}

int StepBuilder::mask_for(DType dtype, int mask) {
  if (has_avx512 || size_of((*this)[mask].dtype) == size_of(mask_dtype(dtype))) return mask;
  const auto from = static_cast<std::int64_t>(mask_dtype((*this)[mask].dtype));
  return primitive(Primitive::convert, Bank::vector, mask_dtype(dtype), {mask, -1, -1}, from);
}

int StepBuilder::to_numbers(int mask) { return keep_where(DType::int32, mask, constant(DType::int32, 1)); }

int StepBuilder::to_mask(int numbers) {
  return compare(Primitive::less, DType::int32, constant(DType::int32, 0), numbers);
}

int StepBuilder::on_masks(Primitive operation, const std::array<int, 3>& in) {
  if (operation == Primitive::equal) return negate(on_masks(Primitive::bit_xor, in));
  if (operation == Primitive::not_equal) return on_masks(Primitive::bit_xor, in);
  if (operation == Primitive::select) {
    const int differ = on_masks(Primitive::bit_xor, {in[1], in[2], -1});
    return on_masks(Primitive::bit_xor, {on_masks(Primitive::bit_and, {in[0], differ, -1}), in[2], -1});
  }
  const DType dtype = mask_dtype((*this)[in[0]].dtype);
  return primitive(operation, mask_bank(), dtype, {in[0], mask_for(dtype, in[1]), -1});
}

int StepBuilder::compare(Primitive operation, DType dtype, int a, int b) {
  if (!is_float(dtype)) {
    if (operation == Primitive::less_equal) return negate(compare(Primitive::less, dtype, b, a));
    if (operation == Primitive::not_equal) return negate(compare(Primitive::equal, dtype, a, b));
    if (operation == Primitive::less) return add({Action::greater, {}, mask_bank(), 1, dtype, {b, a, -1, -1}});
  }
  const std::size_t reach = std::min(comparison_reach, steps.order.size() - first_reusable);
  for (const int earlier : std::span(steps.order).last(reach)) {
    if ((*this)[earlier].is(operation) && (*this)[earlier].in[0] == a && (*this)[earlier].in[1] == b) return earlier;
  }
  return primitive(operation, mask_bank(), dtype, {a, b, -1});
}

int StepBuilder::keep_where(DType dtype, int mask, int value) {
  if (!has_avx512) return primitive(Primitive::bit_and, Bank::vector, dtype, {mask_for(dtype, mask), value, -1});
  const Step made = (*this)[value];
  const bool takes_mask = is_float(dtype) && (made.is(Primitive::multiply) || made.is(Primitive::divide));
  if (!takes_mask || value < first_of_trace_ || made.in[2] >= 0) {
    return primitive(Primitive::keep_where, Bank::vector, dtype, {mask, value, -1});
  }
  return primitive(made.primitive, Bank::vector, dtype, {made.in[0], made.in[1], mask});
}

// With a = 2³² a' + a″, the product modulo 2⁶⁴ is a″ b″ + 2³² (a' b″ + a″ b').
int StepBuilder::multiply_int64(int a, int b) {
  const auto halves = [&](int x, int y) {
    return add({Action::multiply_halves, {}, Bank::vector, 1, DType::int64, {x, y, -1, -1}});
  };
  const auto on = [&](Primitive operation, int x, int y = -1) {
    return record(operation, DType::int64, {x, y, -1}, 32);
  };
  const int left = halves(on(Primitive::shift_right, a), b);
  const int right = halves(a, on(Primitive::shift_right, b));
  const int high = on(Primitive::shift_left, on(Primitive::add, left, right));
  return on(Primitive::add, halves(a, b), high);
}

int StepBuilder::record(Primitive operation, DType dtype, std::array<int, 3> in, std::int64_t immediate) {
  if (operation == Primitive::constant) return constant(dtype, immediate);
  if (dtype == DType::boolean) return on_masks(operation, in);
  dtype = held_dtype(dtype);
  if (operation >= Primitive::less && operation <= Primitive::not_equal) return compare(operation, dtype, in[0], in[1]);
  if (operation == Primitive::keep_where) return keep_where(dtype, in[0], in[1]);
  if (operation == Primitive::select || operation == Primitive::patch) in[0] = mask_for(dtype, in[0]);
  if (operation == Primitive::convert) {
    const DType from = held_dtype(static_cast<DType>(immediate));
    if (from == dtype) return add_like(in[0], Action::copy, in[0]);
    immediate = dtype_index(from);
  }
  if (!is_float(dtype) && (operation == Primitive::larger || operation == Primitive::smaller)) {
    const int takes_first = operation == Primitive::larger ? compare(Primitive::less, dtype, in[1], in[0])
                                                           : compare(Primitive::less, dtype, in[0], in[1]);
    return record(Primitive::select, dtype, {takes_first, in[0], in[1]}, 0);
  }
  if (operation == Primitive::multiply && dtype == DType::int64 && !has_avx512) return multiply_int64(in[0], in[1]);
  return primitive(operation, Bank::vector, dtype, in, immediate);
}

int StepBuilder::trace(const MapInstruction& op, const std::array<int, 3>& operands) {
  first_of_trace_ = static_cast<int>(steps.by_value.size());
  return op.trace(op, operands.data());
}

}  // namespace symgrad::detail::loops::x86
