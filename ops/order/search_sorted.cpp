// Binary search. SearchSorted puts NaN last; TensorFlow's LowerBound and UpperBound just compare with `<`.
#include <array>
#include <cmath>
#include <limits>

#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../array/dims.hpp"
#include "../array/indices.hpp"
#include "../array/shape.hpp"
#include "../elementwise/elementwise.hpp"
#include "../elementwise/map_ops.hpp"
#include "../op_table.hpp"
#include "../reduce/reduce.hpp"
#include "sort.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// Whether an element of the sorted line comes before the place that is sought.
template <bool Right, bool NanIsLast, class T>
bool precedes(T element, T value) {
  if constexpr (!Right) return element < value;
  return NanIsLast ? element <= value : !(value < element);
}

struct SearchExtents {
  int64_t length;  // The length of a sorted line.
  int64_t count;   // How many values are searched in each line.
  DType index_dtype;
};

// A branchless search whose steps depend only on the length. So `Width` searches run in lockstep, and their cache
// misses overlap.
template <bool Right, bool NanIsLast, int Width, class T>
void search_together(const T* sorted, int64_t length, const T* values, int64_t* places) {
  std::array<const T*, Width> starts;
  starts.fill(sorted);
  for (int64_t left = length; left > 0;) {
    const int64_t step = std::max<int64_t>(left / 2, 1);
    left -= step;
#pragma GCC unroll 8
    for (int j = 0; j < Width; ++j) {
      starts[j] += step * int64_t{precedes<Right, NanIsLast>(starts[j][step - 1], values[j])};
    }
  }
  for (int j = 0; j < Width; ++j) places[j] = starts[j] - sorted;
}

template <class T>
int64_t count_before_nans(const T* sorted, int64_t length) {
  return std::partition_point(sorted, sorted + length, [](T element) { return !std::isnan(element); }) - sorted;
}

template <class T, bool Right, bool NanIsLast>
void search_lines(const Task& task, const SearchExtents e, int64_t first, int64_t last) {
  constexpr int together = 8;
  const T* values = task.input<T>(1);
  std::byte* output = task.output(0);
  for (int64_t line = first / e.count; first < last; ++line) {
    const T* sorted = task.input<T>(0) + line * e.length;
    for (const int64_t end = std::min(last, (line + 1) * e.count); first < end;) {
      const int width = end - first >= together ? together : 1;
      std::array<int64_t, together> places;
      if (width == 1) {
        search_together<Right, NanIsLast, 1>(sorted, e.length, values + first, places.data());
      } else {
        search_together<Right, NanIsLast, together>(sorted, e.length, values + first, places.data());
      }
      for (int j = 0; j < width; ++j, ++first) {
        if (NanIsLast && std::isnan(values[first])) places[j] = Right ? e.length : count_before_nans(sorted, e.length);
        store_index(output, e.index_dtype, first, places[j]);
      }
    }
  }
}

template <bool Right, bool NanIsLast>
void prepare_search(PrepareContext& c) {
  const SearchExtents e = {c.shape(0)[-1], product(c.shape(1), c.shape(0).rank() - 1, c.shape(1).rank()),
                           c.output_dtype(0)};
  const auto search = with_arithmetic(
      c.dtype(0), []<class T>(T) { return &search_lines<T, Right, (NanIsLast && std::floating_point<T>)>; });
  c.for_ranges(c.shape(1).elements(), 2 + std::log2(static_cast<double>(e.length + 1)),
               [=](const Task& task, int64_t first, int64_t last) { search(task, e, first, last); });
}

bool search_rows(RowContext& c) {
  if (c.shape(0).size() > 1) c.split(0);
  c.split(1);
  return !c.shape(1).empty();
}

void infer_bound(InferContext& c) {
  c.require_rank(0, 2);
  c.require_rank(1, 2);
  if (c.attr<DType>("out_type") == DType::int32 && known_less(INT32_MAX, c.shape(0)[1])) {
    c.fail("places in rows of {} need an out_type of int64", c.shape(0)[1].value());
  }
  c.set(0, {c.same(c.shape(0)[0], c.shape(1)[0], "the numbers of rows"), c.shape(1)[1]});
}

template <bool Right>
const OpDef& bound_op() {
  static const OpDef op = {.name = Right ? "UpperBound" : "LowerBound",
                           .signature = "sorted_inputs: T, values: T -> output: out_type; T: number, out_type: index",
                           .attrs = {{"out_type", DType::int32}},
                           .infer = infer_bound,
                           .prepare = prepare_search<Right, false>,
                           .rows = search_rows,
                           .engine = Engine{.never_fails = true}};
  return op;
}

void infer_search_sorted(InferContext& c) {
  c.require_rank_at_least(0, 1);
  c.require_rank_at_least(1, c.rank(0) - 1);
  Extents shape = c.shape(1);
  for (int axis = 0; axis < c.rank(0) - 1; ++axis)
    shape[axis] = c.same(c.shape(0)[axis], shape[axis], "the batch extents");
  c.set(0, shape);
}

void prepare_search_sorted(PrepareContext& c) {
  c.attr<bool>("right") ? prepare_search<true, true>(c) : prepare_search<false, true>(c);
}

Ref lower_precedes(LowerContext& c, Ref element, Ref value) {
  const auto test = [&](std::string_view op, std::initializer_list<Ref> operands) {
    return c.to.apply(map_instruction(op, c.to.code[*operands.begin()].dtype), operands, DType::boolean);
  };
  const bool right = c.attr<bool>("right");
  const Ref by_size = test(right ? "LessEqual" : "Less", {element, value});
  if (!is_float(c.dtype(0))) return by_size;
  const Ref is_nan = test("NotEqual", {value, value});
  return test("LogicalOr", {by_size, right ? is_nan : test("LogicalAnd", {is_nan, test("Equal", {element, element})})});
}

// A single search is bound by latency, so each round makes several comparisons, and splits the range `ways` ways.
bool lower_search_sorted(LowerContext& c) {
  constexpr int64_t ways = 4;
  const int64_t count = c.shape(1).elements();
  if (c.shape(0).rank() > 1 || c.dtype(0) == DType::boolean || count == 0 || count > costs::most_tiny_elements)
    return false;
  loops::Builder& code = c.to.code;
  List<Ref> places;
  for (const Ref value : c.to.elements(c.input(1))) {
    Ref place = code.index(0);
    for (int64_t left = c.shape(0)[0]; left > 0;) {
      const int64_t step = std::max<int64_t>(left / ways, 1);
      Ref passed = code.index(0);
      for (int64_t probe = 1; probe < ways && left > 0; ++probe, left -= step) {
        const Ref at = code.add(place, c.to.number(probe * step - 1));
        const Ref element = c.to.element(c.to.read(c.input(0), {at}, {1}), 0);
        passed = code.add(passed, code.to_index(lower_precedes(c, element, value)));
      }
      place = code.add(place, code.multiply(passed, c.to.number(step)));
    }
    places.push_back(code.from_index(place));
  }
  c.set(places);
  return true;
}

// Searches with the line's NaNs replaced by infinity. Results are then clamped to the first NaN, and a NaN value gets
// the start or the end of the NaNs.
Outputs expand_search_sorted(const Node& node) {
  const Outputs in = node.inputs();
  const bool right = node.attr<bool>("right");
  const int batch_axes = in[0].shape().rank() - 1;
  const auto as_matrix = [&](const Output& x) {
    const Output numbers = x.dtype() == DType::boolean ? cast<std::int32_t>(x) : x;
    return reshape(numbers, {product_of(dims_of(x, 0, batch_axes)), product_of(dims_of(x, batch_axes))});
  };
  const Output lines = as_matrix(in[0]);
  const Output values = as_matrix(in[1]);
  const auto search = [&](const Output& sorted) {
    return apply_op(right ? bound_op<true>() : bound_op<false>(), {sorted, values}, {{"out_type", DType::int64}})[0];
  };
  if (!is_float(lines.dtype())) return {reshape(search(lines), shape_of(in[1]))};
  const Output places = search(where(is_nan(lines), std::numeric_limits<double>::infinity(), lines));
  const Output length = dim(lines, 1);
  const Output first_nan = length - reduce_sum(cast<int64_t>(is_nan(lines)), {.axes = {1}, .keep_dims = true});
  return {reshape(where(is_nan(values), right ? length : first_nan, minimum(places, first_nan)), shape_of(in[1]))};
}

const OpDef& search_sorted_op() {
  static const OpDef op = {.name = "SearchSorted",
                           .signature = "sorted: T, values: T -> places: int64",
                           .attrs = {{"right", false}},
                           .infer = infer_search_sorted,
                           .prepare = prepare_search_sorted,
                           .expand = expand_search_sorted,
                           .rows = search_rows,
                           .engine = Engine{.lower = lower_search_sorted, .never_fails = true}};
  return op;
}

}  // namespace

Output places_in_sorted(const Input& sorted, const Input& values, SearchSortedOptions options) {
  return apply_op(search_sorted_op(), {sorted, values}, {{"right", options.right}})[0];
}

void add_search_sorted_ops(OpTable& ops) {
  for (const OpDef* op : {&bound_op<false>(), &bound_op<true>(), &search_sorted_op()}) ops.add(*op);
}

}  // namespace symgrad::detail
