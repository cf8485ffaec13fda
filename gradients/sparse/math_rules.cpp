// Rules for ops that mix elements along some axes.
#include <algorithm>
#include <array>

#include "walk.hpp"

namespace symgrad::detail::sparsity {
namespace {

using std::int64_t;

// The rule of an op on a batch of blocks, each made of the last `axes` axes. An output element depends on the whole
// block of each input, but only on its own column of the input `right_hand_side`.
Rule blocks_rule(int axes, int right_hand_side = -1) {
  return [=](RuleContext& c) {
    for (int output = 0; output < std::ssize(c.types); ++output) {
      if (!is_float(c.types[output].dtype)) continue;
      Dims dims = c.output_dims(output);
      while (dims.size() < c.grid(0).dims().size()) dims.push_back(1);
      SetGrid joined(dims);
      for (int i = 0; i < std::ssize(c.inputs); ++i) {
        if (!is_float(c.inputs[i]->type().dtype)) continue;
        Dims blocks = c.grid(i).dims();
        std::fill(blocks.end() - axes, blocks.end() - (i == right_hand_side ? 1 : 0), 1);
        joined = joined.joined(c.grid(i).spread(blocks, c.sets()).spread(dims, c.sets()), c.sets());
      }
      c.set(output, joined.reshaped(c.output_dims(output)));
    }
    return true;
  };
}

Rule cumulative_rule(Set identity) {
  return [=](RuleContext& c) {
    const std::optional<std::vector<int64_t>> axes = c.ints(1);
    const SetGrid& grid = c.grid(0);
    Dims lines = grid.dims();
    if (!axes || lines != c.output_dims()) return false;
    const int axis = static_cast<int>((*axes)[0] + lines.size()) % lines.size();
    const bool is_exclusive = c.attr<bool>("exclusive") && c.types[0].shape[axis].is_known();
    const bool is_reversed = c.attr<bool>("reverse");
    const Dims strides = repeating_strides(lines, lines.size());
    const int64_t length = std::exchange(lines[axis], 1);
    std::vector<Set> sets(grid.size());
    for_each_offset(lines, strides, 0, [&](int64_t first) {
      Set before = identity;
      for (int64_t i = 0; i < length; ++i) {
        const int64_t element = first + (is_reversed ? length - 1 - i : i) * strides[axis];
        const Set after = c.sets().join(before, grid[element]);
        sets[element] = is_exclusive ? before : after;
        before = after;
      }
    });
    c.set(0, {grid.dims(), sets});
    return true;
  };
}

/// An operand of a product, as lines along its inner axis: the rows of the left one, or the columns of the right one.
class Factor {
 public:
  Factor(const SetGrid& grid, bool has_inner_last, const Dims& batch) : grid_(grid) {
    const int rank = batch.size() + 2;
    const Dims strides = repeating_strides(grid.dims(), rank);
    line_stride_ = strides[has_inner_last ? rank - 2 : rank - 1];
    inner_stride_ = strides[has_inner_last ? rank - 1 : rank - 2];
    inner_ = grid.dims()[grid.dims().size() - (has_inner_last ? 1 : 2)];
    for_each_offset(batch, strides, 0, [&](int64_t first) { firsts_.push_back(first); });
  }

  /// A line, with the places at which it may be nonzero and the union of its sets.
  struct Line {
    int64_t first;
    std::vector<int64_t> places;
    Set total;
  };

  int64_t inner() const { return inner_; }
  Set at(const Line& line, int64_t place) const { return grid_[line.first + place * inner_stride_]; }

  /// Line `i` of the matrix that was read last. The lines of a uniform operand are all alike, so only one is kept.
  const Line& line(int64_t i) const { return lines_[grid_.is_uniform() ? 0 : i]; }

  /// Reads the `count` lines of one matrix of the batch. A matrix that the batch shares is read once.
  void read_lines(int64_t matrix, int64_t count, int64_t inner, IndexSets& sets) {
    if (!lines_.empty() && lines_[0].first == firsts_[matrix]) return;
    lines_.assign(grid_.is_uniform() ? 1 : count, {});
    std::vector<Set> terms;
    for (int64_t i = 0; i < std::ssize(lines_); ++i) {
      Line& line = lines_[i];
      line.first = firsts_[matrix] + i * line_stride_;
      terms.clear();
      for (int64_t place = 0; place < inner; ++place) {
        if (at(line, place) == always_zero) continue;
        line.places.push_back(place);
        terms.push_back(at(line, place));
      }
      line.total = sets.join_all(terms);
    }
  }

 private:
  const SetGrid& grid_;
  int64_t line_stride_, inner_stride_, inner_;
  std::vector<int64_t> firsts_;
  std::vector<Line> lines_;
};

bool follow_product(RuleContext& c, const char* a_flag, const char* b_flag) {
  const Dims dims = c.output_dims();
  if (c.grid(0).is_uniform() && c.grid(1).is_uniform()) {
    c.set(0, SetGrid(dims, c.sets().product(c.grid(0)[0], c.grid(1)[0])));
    return true;
  }
  const Dims batch(dims.begin(), dims.end() - 2);
  Factor a(c.grid(0), !c.attr<bool>(a_flag), batch);
  Factor b(c.grid(1), c.attr<bool>(b_flag), batch);
  const int64_t inner = a.inner() == 1 ? b.inner() : a.inner();
  std::vector<Set> sets;
  std::vector<Set> terms;
  for (int64_t matrix = 0; matrix < count_of(batch); ++matrix) {
    a.read_lines(matrix, dims[batch.size()], inner, c.sets());
    b.read_lines(matrix, dims.back(), inner, c.sets());
    for (int64_t i = 0; i < dims[batch.size()]; ++i) {
      for (int64_t j = 0; j < dims.back(); ++j) {
        const Factor::Line& row = a.line(i);
        const Factor::Line& column = b.line(j);
        // Shortcut: the union of the two totals is exact if the lines must overlap, and no set meets a zero.
        const bool takes_row = std::ssize(column.places) == inner || row.total <= independent;
        const bool takes_column = std::ssize(row.places) == inner || column.total <= independent;
        const bool must_meet = std::ssize(row.places) + std::ssize(column.places) > inner;
        if (takes_row && takes_column && must_meet) {
          sets.push_back(c.sets().join(row.total, column.total));
          continue;
        }
        terms.clear();
        for (const int64_t place : row.places.size() < column.places.size() ? row.places : column.places) {
          terms.push_back(c.sets().product(a.at(row, place), b.at(column, place)));
        }
        sets.push_back(c.sets().join_all(terms));
      }
    }
  }
  c.set(0, {dims, sets});
  return true;
}

/// The rule of a convolution, a pool or a gradient of one, on NHWC images. Each term of such an op involves one element
/// of the images, one of the filter and one of the results. One of the three is the op's output, and gets the product
/// of the other two.
struct WindowRule {
  static constexpr int output = -1;
  static constexpr int absent = -2;

  std::array<int, 3> operands;  // The inputs that hold the images, the filter and the results.
  bool is_depthwise = false;

  // For each result along an axis, the taps that lie inside the images, and where.
  std::vector<std::vector<std::array<int64_t, 2>>> taps_along(const RuleContext& c, int axis, int64_t extent,
                                                              int64_t taps, int64_t results) const {
    using Numbers = std::vector<int64_t>;
    const int64_t stride = c.attr<Numbers>("strides")[axis];
    const int64_t dilation = operands[1] == absent ? 1 : c.attr<Numbers>("dilations")[axis];
    const std::string& padding = c.attr<std::string>("padding");
    int64_t before = padding == "EXPLICIT" ? c.attr<Numbers>("explicit_paddings")[2 * axis] : 0;
    if (padding == "SAME")
      before = std::max<int64_t>((results - 1) * stride + (taps - 1) * dilation + 1 - extent, 0) / 2;
    std::vector<std::vector<std::array<int64_t, 2>>> all(results);
    for (int64_t i = 0; i < results; ++i) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t place = i * stride + tap * dilation - before;
        if (place >= 0 && place < extent) all[i].push_back({tap, place});
      }
    }
    return all;
  }

  bool operator()(RuleContext& c) const {
    const auto is_independent = [&](int input) {
      return input < 0 || (c.grid(input).is_uniform() && c.grid(input)[0] <= independent);
    };
    if (std::ranges::all_of(operands, is_independent)) return true;
    if (!c.has_known_shapes()) return false;
    const auto dims_of = [&](int input) { return input == output ? c.output_dims() : c.grid(input).dims(); };
    const Dims x = dims_of(operands[0]);
    const Dims y = dims_of(operands[2]);
    const auto pool = [&](int axis) { return c.attr<std::vector<int64_t>>("ksize")[axis]; };
    const Dims w = operands[1] == absent ? Dims{pool(1), pool(2), x[3], 1} : dims_of(operands[1]);
    const auto down = taps_along(c, 1, x[1], w[0], y[1]);
    const auto across = taps_along(c, 2, x[2], w[1], y[2]);
    const int64_t group_channels = is_depthwise ? 1 : w[2];
    std::vector<Set> sets(count_of(c.output_dims()), always_zero);
    const auto add_term = [&](const std::array<int64_t, 3>& elements) {
      Set term = independent;
      for (int role = 0; role < 3; ++role) {
        if (operands[role] >= 0) term = c.sets().product(term, c.grid(operands[role])[elements[role]]);
      }
      Set& total = sets[elements[std::ranges::find(operands, output) - operands.begin()]];
      total = c.sets().join(total, term);
    };
    for (int64_t result = 0; result < count_of(y) && x[3] > 0; ++result) {
      const int64_t channel = result % y[3];
      const int64_t pixel = result / y[3];
      const int64_t first_channel = channel / (y[3] / (x[3] / group_channels)) * group_channels;
      for (const auto [row_tap, row] : down[pixel / y[2] % y[1]]) {
        for (const auto [column_tap, column] : across[pixel % y[2]]) {
          const int64_t source = ((pixel / (y[1] * y[2]) * x[1] + row) * x[2] + column) * x[3] + first_channel;
          const int64_t weight = (row_tap * w[1] + column_tap) * w[2] * w[3] + channel;
          for (int64_t i = 0; i < group_channels; ++i) add_term({source + i, weight + i * w[3], result});
        }
      }
    }
    c.set(0, {c.output_dims(), sets});
    return true;
  }
};

// These are what the public ops expand into.
void add_window_rules(Rules& rules) {
  constexpr int output = WindowRule::output;
  constexpr int absent = WindowRule::absent;
  for (const bool is_depthwise : {false, true}) {
    const std::string name = is_depthwise ? "DepthwiseConv2dNative" : "Conv2D";
    rules[name + "Kernel"] = WindowRule{{0, 1, output}, is_depthwise};
    rules[name + "BackpropInputKernel"] = WindowRule{{output, 1, 2}, is_depthwise};
    rules[name + "BackpropFilterKernel"] = WindowRule{{0, output, 2}, is_depthwise};
  }
  rules["AvgPoolKernel"] = rules["MaxPoolKernel"] = WindowRule{{0, absent, output}, true};
  rules["AvgPoolGradKernel"] = WindowRule{{output, absent, 1}, true};
  rules["MaxPoolGradKernel"] = WindowRule{{output, absent, 2}, true};
  rules["MaxPoolGradGradKernel"] = WindowRule{{2, absent, output}, true};
}

}  // namespace

void add_math_rules(Rules& rules) {
  rules["MatMul"] = [](RuleContext& c) { return follow_product(c, "transpose_a", "transpose_b"); };
  rules["BatchMatMulV2"] = [](RuleContext& c) { return follow_product(c, "adj_x", "adj_y"); };
  rules["Cumsum"] = cumulative_rule(always_zero);
  rules["Cumprod"] = cumulative_rule(independent);
  for (const char* op : {"Softmax", "LogSoftmax", "Sort", "TopKV2", "SparseSoftmaxCrossEntropyWithLogits"})
    rules[op] = blocks_rule(1);
  for (const char* op : {"Cholesky", "CholeskyGrad", "Qr", "MatrixInverse", "LogMatrixDeterminant", "MatrixCofactors"})
    rules[op] = blocks_rule(2);
  for (const char* op : {"MatrixSolve", "MatrixSolveUnchecked", "MatrixTriangularSolve"}) rules[op] = blocks_rule(2, 1);
  rules["ScatterInLines"] = [](RuleContext& c) {
    return c.inputs[1]->constant() != nullptr && c.has_known_shapes() ? follow_expansion(c) : blocks_rule(1)(c);
  };
  rules["RandomGamma"] = [](RuleContext& c) {
    c.set(0, c.grid(1));
    return true;
  };
  add_window_rules(rules);
  for (const char* op : {"SelfAdjointEigV2", "Svd", "MatrixExponential", "MatrixExponentialDerivative"})
    rules[op] = blocks_rule(2);
  rules["PseudoInverseProduct"] = blocks_rule(2, 1);
}

}  // namespace symgrad::detail::sparsity
