#include "cumulative.hpp"

#include "../../autodiff/graph/engine.hpp"
#include "../array/dims.hpp"
#include "../array/fill.hpp"
#include "../array/gather.hpp"
#include "../array/moved_axes.hpp"
#include "../elementwise/elementwise.hpp"
#include "../op_table.hpp"
#include "gradient_ops.hpp"
#include "lines.hpp"

namespace symgrad {
namespace detail {
namespace {

using std::int64_t;

// Unsigned, so that integers wrap.
template <class T>
using Total = std::conditional_t<std::floating_point<T>, double, std::uint64_t>;

template <class T, bool Multiplies, bool Exclusive>
void accumulate_lines(const Task& task, Lines lines) {
  const T* in = task.input<T>(0);
  T* out = task.output<T>(0);
  walk(lines, Total<T>(Multiplies ? 1 : 0), [=](Total<T>& total, int64_t place, int64_t /*i*/) {
    const Total<T> before = total;
    const auto element = static_cast<Total<T>>(in[place]);
    total = Multiplies ? total * element : total + element;
    out[place] = static_cast<T>(Exclusive ? before : total);
  });
}

template <bool Multiplies>
void prepare_cumulative(PrepareContext& c) {
  for_lines(c, c.attr<bool>("reverse"), with_arithmetic(c.dtype(0), [&]<class T>(T) -> LinesLoop {
              using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;
              return c.attr<bool>("exclusive") ? accumulate_lines<Stored, Multiplies, true>
                                               : accumulate_lines<Stored, Multiplies, false>;
            }));
}

void infer_cumulative(InferContext& c) {
  infer_line_axis(c);
  c.set(0, c.same(c.shape(0), c.shape(c.inputs() - 2), "the shapes"));
}

template <bool Multiplies>
const OpDef& cumulative_op() {
  static const OpDef op = {.name = Multiplies ? "Cumprod" : "Cumsum",
                           .signature = "x: T, axis: Tidx -> out: T; T: number, Tidx: index",
                           .attrs = {{"exclusive", false}, {"reverse", false}},
                           .infer = infer_cumulative,
                           .prepare = prepare_cumulative<Multiplies>,
                           .rows = line_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

template <class T>
void recur_along_lines(const Task& task, Lines lines) {
  const T* a = task.input<T>(0);
  const T* b = task.input<T>(1);
  T* out = task.output<T>(0);
  walk(lines, 0.0, [=](double& h, int64_t place, int64_t /*i*/) {
    out[place] = static_cast<T>(h);
    h = (h == 0 || a[place] == 0 ? 0 : a[place] * h) + b[place];
  });
}

void prepare_recurrence(PrepareContext& c) {
  for_lines(c, c.attr<bool>("reverse"), with_float(c.dtype(0), []<class T>(T) { return &recur_along_lines<T>; }));
}

// A parallel scan by doubling: after the round for `reach`, h[i] = a[i] h[i - 2 reach] + b[i]. The first position has a
// = b = 0, so an index before it may be clamped to it. An axis of unknown length gets the rounds for 2^32 elements.
Outputs expand_recurrence(const Node& node) {
  const Outputs in = node.inputs();
  const int rank = in[0].shape().rank();
  const int axis = fixed_axes(in[2], rank)[0];
  const bool reverse = node.attr<bool>("reverse");
  const Output last = dim(in[0], axis) - 1;
  const Output places = range(0, last + 1);
  const auto behind = [&](int64_t reach) {
    return reverse ? minimum(places + reach, last) : maximum(places - reach, 0);
  };
  const Output is_first = with_trailing_axes(equal(places, behind(1)), rank - axis - 1);
  Output a = where(is_first, 0, gather(in[0], behind(1), axis));
  Output b = where(is_first, 0, gather(in[1], behind(1), axis));
  const int64_t length = in[0].shape()[axis] == any ? int64_t{1} << 32 : in[0].shape()[axis];
  for (int64_t reach = 1; reach < length; reach *= 2) {
    const Output sources = behind(reach);
    b = zero_product(a, gather(b, sources, axis)) + b;
    a = zero_product(a, gather(a, sources, axis));
  }
  return {b};
}

Output apply_cumulative(const OpDef& op, const Input& x, int axis, CumulativeOptions options) {
  return apply_op(op, {x, axis}, {{"exclusive", options.exclusive}, {"reverse", options.reverse}})[0];
}

}  // namespace

const OpDef& recurrence_op() {
  static const OpDef op = {.name = "LinearRecurrence",
                           .signature = "a: T, b: T, axis: Tidx -> out: T; T: float, Tidx: index",
                           .attrs = {{"reverse", false}},
                           .infer = infer_cumulative,
                           .prepare = prepare_recurrence,
                           .expand = expand_recurrence,
                           .rows = line_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

Output linear_recurrence(const Output& a, const Output& b, int axis, bool reverse) {
  return apply_op(recurrence_op(), {a, b, axis}, {{"reverse", reverse}})[0];
}

void add_cumulative_ops(OpTable& ops) {
  for (const OpDef* op : {&cumulative_op<false>(), &cumulative_op<true>(), &recurrence_op()}) ops.add(*op);
}

}  // namespace detail

Output cumsum(Input x, int axis, CumulativeOptions options) {
  return detail::apply_cumulative(detail::cumulative_op<false>(), x, axis, options);
}

Output cumprod(Input x, int axis, CumulativeOptions options) {
  return detail::apply_cumulative(detail::cumulative_op<true>(), x, axis, options);
}

}  // namespace symgrad
