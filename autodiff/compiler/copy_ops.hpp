// Ops with which the compiler gives values memory of their own.
#pragma once

#include "../cpu/strided_copy.hpp"
#include "../graph/op_def.hpp"

namespace symgrad::detail {

/// Copies its input, row-major, to new memory.
const OpDef& copy_op();

/// Gives uninitialized memory with the shape of its input.
const OpDef& blank_op();

/// Overwrites a variable. TensorFlow's Assign.
const OpDef& assign_op();

/// Adds a stage that copies from `input`, starting `from_offset` bytes in, to `output`, starting `to_offset` bytes in.
void prepare_copy(PrepareContext& c, const StridedCopy& copy, int input, int output, std::int64_t from_offset = 0,
                  std::int64_t to_offset = 0);

/// For an op that `updates_first_input`: adds a stage that copies that input to the output, unless the op runs in
/// place.
void prepare_first_input(PrepareContext& c);

/// The row rule of an op whose outputs have the rows of input 0, and which needs its other inputs whole.
bool rows_of_first_input(RowContext& c);

}  // namespace symgrad::detail
