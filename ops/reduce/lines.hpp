// Kernels that walk along one axis, for several neighbouring lines at a time.
#pragma once

#include <array>

#include "../../autodiff/graph/op_def.hpp"

namespace symgrad::detail {

/// `width` neighbouring lines of a row-major array. Element `i` of line `j` is at `start + i * stride + j * gap`.
struct Lines {
  static constexpr std::int64_t most = 64;

  std::int64_t start, length, stride, width, gap;
  std::int64_t number;  // The first line's index in a result that lacks the axis.
};

using LinesLoop = void (*)(const Task& task, Lines lines);

/// The axis of input 0 that the last input names, for a shape rule.
inline int infer_line_axis(InferContext& c) {
  c.require_rank(c.inputs() - 1, 0);
  return c.axis(c.fixed_ints(c.inputs() - 1)[0], c.rank(0));
}

/// The row rule of such an op: ranges of rows are independent, unless the lines run along axis 0.
inline bool line_rows(RowContext& c) {
  for (int i = 0; i < c.inputs() - 1; ++i) c.split(i);
  const std::int64_t axis = c.ints(c.inputs() - 1)[0].value();
  return axis != 0 && axis != -c.shape(0).size() && c.shape(0) == c.shape(c.inputs() - 2);
}

/// The row rule of an op that works along the last axis of input 0.
inline bool last_axis_rows(RowContext& c) {
  c.split(0);
  return c.shape(0).size() > 1;
}

/// Adds the stage that calls `loop` for all lines of input 0. If `reverse`, they start at their ends.
inline void for_lines(PrepareContext& c, bool reverse, LinesLoop loop) {
  const Shape& shape = c.shape(0);
  if (shape.elements() == 0) return;
  const int axis = static_cast<int>(c.ints(c.inputs() - 1)[0].value() + shape.rank()) % shape.rank();
  const std::int64_t length = shape[axis];
  const std::int64_t inner = product(shape, axis + 1, shape.rank());
  // Short lines along the last axis are also taken several at a time.
  const bool are_rows = inner == 1 && length < 16;
  const std::int64_t count = are_rows ? product(shape, 0, axis) : inner;
  const std::int64_t gap = are_rows ? length : 1;
  const std::int64_t strips = ceil_div(count, Lines::most);
  // Nanoseconds for each strip of lines: a fixed part, and for each step along them its start and its elements.
  const double cost = 10 + static_cast<double>(length) * (1 + 0.4 * static_cast<double>(std::min(count, Lines::most)));
  c.for_ranges((are_rows ? 1 : product(shape, 0, axis)) * strips, cost,
               [=](const Task& task, std::int64_t first, std::int64_t last) {
                 for (std::int64_t item = first; item < last; ++item) {
                   const std::int64_t outer = item / strips;
                   const std::int64_t column = item % strips * Lines::most;
                   loop(task, {.start = (outer * length + (reverse ? length - 1 : 0)) * inner + column * gap,
                               .length = length,
                               .stride = reverse ? -inner : inner,
                               .width = std::min(Lines::most, count - column),
                               .gap = gap,
                               .number = outer * inner + column});
                 }
               });
}

/// Calls `step(state, place, i)` for each element `i` of each line, in order, and returns the lines' last states.
template <class State, class Step>
std::array<State, Lines::most> walk(const Lines& lines, State initial, const Step& step) {
  std::array<State, Lines::most> states;
  if (lines.width == 1) {  // The state of a single line can stay in a register.
    for (std::int64_t i = 0; i < lines.length; ++i) step(initial, lines.start + i * lines.stride, i);
    states[0] = initial;
    return states;
  }
  states.fill(initial);
  for (std::int64_t i = 0; i < lines.length; ++i) {
    for (std::int64_t j = 0; j < lines.width; ++j) step(states[j], lines.start + i * lines.stride + j * lines.gap, i);
  }

  return states;
}

}  // namespace symgrad::detail
