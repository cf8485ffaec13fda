// Each function takes a matrix of 4 by 6. Its pattern must be just the entries that are nonzero at some point.
#include "support/seeds.hpp"
#include "support/sparse_comparison.hpp"

namespace symgrad::test {
namespace {

using X = const Output&;
using Carries = const Outputs&;

struct Function {
  const char* name;
  Output (*apply)(X x);
  bool has_exact_hessian = true;  // False if it selects between elements, whose mixed derivatives are always 0.
};

Output indices(X x, const std::vector<std::int64_t>& values, const Shape& shape) {
  return x.graph().constant(Tensor::from(values, shape));
}
Output indices(X x, const std::vector<std::int64_t>& values) { return indices(x, values, {values.size()}); }
Output count_to(X x, std::int64_t limit) { return range(0, x.graph().constant(limit)); }

Output weights(X x, const Shape& shape) {
  Graph graph = x.graph();
  return graph.variable(fmt::format("w{}", graph.variables().size()), x.dtype(), shape, init::normal(0.5));
}

Output flat(X x) { return reshape(x, {-1}); }
Output images(X x) { return reshape(x, {1, 3, 4, 2}); }
Output matrices(X x) { return tanh(reshape(x, {6, 2, 2})) * 0.4 + eye(x.graph(), 2, x.dtype()); }
Output banded(X x) { return band_part(fill({6, 6}, Input(0.7).output_like(x)), 1, 0); }
Output is_even(X x) { return equal(floor_mod(count_to(x, 6), 2), 0); }

Output running_rows(X x) {
  const auto step = [](Carries c, Carries row) { return ScanResult{{sin(c[0]) * row[0] + row[0]}, {c[0] * row[0]}}; };
  return scan(step, {x[0]}, {x}).ys[0];
}

Output neighbours_by_counter(X x) {
  const Output all = flat(x);
  const auto step = [&](Carries c, Carries) {
    return ScanResult{{c[0] + 2}, {gather(all, c[0]) * sin(all[c[0] + 1])}};
  };
  return scan(step, {x.graph().constant(std::int64_t{0})}, {count_to(x, 12)}).ys[0];
}

Output updates_in_place(X x) {
  const auto step = [](Carries c, Carries i) {
    return ScanResult{
        {scatter_update(c[0], stack({2 * i[0]}), sin(gather(c[0], 2 * i[0] + 1)) * gather(c[0], 2 * i[0]))}, {}};
  };
  return scan(step, {flat(x)}, {count_to(x, 12)}).carry[0];
}

Output shifted(X x) { return pad(slice(x, {Slice{}, Slice{1}}), {{0, 0}, {0, 1}}); }

Output counted_loop(X x) {
  const auto body = [](Carries c) { return Outputs{c[0] + 1, sin(c[1]) * shifted(c[1]) + c[1]}; };
  return while_loop([](Carries c) { return c[0] < 2; }, body, {x.graph().constant(0), x})[1];
}

Output loop_on_data(X x) {
  const auto body = [&](Carries c) { return Outputs{c[0] + 1, sin(c[1]) + 0.3 * reverse(x, {1}) * c[1]}; };
  const auto goes_on = [](Carries c) { return c[0] < 2.5; };
  return while_loop(goes_on, body, {tanh(x[0][0]), x})[1];
}

Output branches(X x) {
  return cond(x[0][0] > 0, [&] { return Outputs{x * shifted(x)}; }, [&] { return Outputs{sin(x)}; })[0];
}

Output known_branch(X x) {
  const auto step = [&](Carries, Carries i) {
    return ScanResult{{},
                      cond(i[0] < 2, [&] { return Outputs{sin(x[i[0]])}; }, [&] { return Outputs{x[0] * x[i[0]]}; })};
  };
  return scan(step, {}, {count_to(x, 4)}).ys[0];
}

Output decayed(X x) {
  const auto slope = [&](X /*t*/, X y) { return sin(y) * reverse(x, {0}); };
  return solve_ode(slope, x, Doubles{0, 0.1})[1];
}

// The value has no derivative of its own, and the rule has another pattern than the value.
Output with_own_rule(X x) {
  const auto rule = [](GradientContext& c) { c.set(0, reverse(c.grad(0), {1}) * cos(c.input(0))); };
  return custom_gradient(round(x) + reduce_sum(x), {x}, rule);
}

const std::vector<Function> functions = {
    {"broadcasting", [](X x) { return x * x[1] + sin(slice(x, {Slice{}, Slice{0, 1}})); }},
    {"where", [](X x) { return where(x > 0, sin(x), reverse(x, {0})); }, false},
    {"where, on a constant", [](X x) { return where(is_even(x), sin(x), reverse(x, {0})); }},
    {"a mask", [](X x) { return exp(x) * (1 - cast(is_even(x), x.dtype())); }},
    {"activations", [](X x) { return gelu(x) + relu(reverse(x, {0})) + tanh(x); }},
    {"views", [](X x) { return transpose(reshape(x, {3, 8})) * reshape(reverse(x, {1}), {8, 3}); }},
    {"slices", [](X x) { return slice(exp(x), {Slice{1, 3}, Slice{{}, {}, -2}}) * slice(x, {Slice{2}, Slice{1, 4}}); }},
    {"parts", [](X x) { return split(x, 3, 1)[2] * expand_dims(unstack(x, 1)[0], 1); }},
    {"concat and stack", [](X x) { return concat({stack({x[0], x[3]}, 1), transpose(x)}, 1); }},
    {"pad", [](X x) { return pad(x, {{1, 0}, {0, 2}}, x[1][1]) * pad(x, {{0, 1}, {2, 0}}); }},
    {"tile", [](X x) { return tile(x[0], {4}) * flat(x); }},
    {"gather", [](X x) { return gather(x, indices(x, {3, 0, 3, 1})) * x; }},
    {"gather by computed indices", [](X x) { return gather(x, floor_mod(count_to(x, 6) * 5 + 2, 6), 1) * x; }},
    {"batched gather", [](X x) { return gather(x, indices(x, {0, 5, 1, 1, 2, 4, 3, 0}, {4, 2}), 1, 1); }},
    {"gather_nd", [](X x) { return gather_nd(x, indices(x, {0, 5, 1, 1, 3, 4}, {3, 2})); }},
    {"scatter_nd", [](X x) { return scatter_nd(indices(x, {4, 0, 4, 2}, {4, 1}), x, {5, 6}); }},
    {"scatter_update", [](X x) { return scatter_update(x, indices(x, {1, 1, 2, 2}, {4, 1}), sin(reverse(x, {1}))); }},
    {"dynamic_stitch", [](X x) { return dynamic_stitch({std::vector{2, 0, 5, 2}}, {x}); }},
    {"segment sums", [](X x) { return unsorted_segment_sum(x, indices(x, {2, -1, 0, 2}), 3) * x[0]; }},
    {"sorted segments", [](X x) { return segment_mean(flat(x), floor_div(count_to(x, 24), 3)); }},
    {"segment maxima", [](X x) { return segment_max(x, indices(x, {0, 0, 2, 2})); }, false},
    {"sparse segments", [](X x) { return sparse_segment_mean(sin(x), indices(x, {3, 0, 0}), indices(x, {0, 0, 2})); }},
    {"reductions", [](X x) { return reduce_mean(x, {.axes = {1}}) + reduce_prod(x, {.axes = {-1}}); }},
    {"maxima", [](X x) { return reduce_max(reshape(x, {12, 2}), {.axes = {1}}); }, false},
    {"cumsum", [](X x) { return cumsum(x, 1, {.exclusive = true, .reverse = true}); }},
    {"cumprod", [](X x) { return cumprod(x, 0); }},
    {"softmax", [](X x) { return softmax(reshape(x, {2, 4, 3})); }},
    {"standardize", [](X x) { return standardize(reshape(x, {2, 3, 4})); }},
    {"a product with weights", [](X x) { return matmul(x, weights(x, {6, 2})); }},
    {"a product with a constant", [](X x) { return matmul(x, banded(x), {.transpose_b = true}); }},
    {"a product with masked weights", [](X x) { return matmul(banded(x) * weights(x, {6, 6}), transpose(x)); }},
    {"batched products", [](X x) { return matmul(reshape(x, {4, 2, 3}), reshape(sin(x), {4, 3, 2})); }},
    {"einsum", [](X x) { return einsum("bi,ij,bj->bj", {x, banded(x), x}); }},
    {"diagonals",
     [](X x) { return diagonal_matrix(diagonal(x, 1)) * x[0][0] + band_part(matmul(x, x, {false, true}), 0, 0); }},
    {"conv2d",
     [](X x) { return conv2d(images(x), weights(x, {2, 2, 2, 3}), {.strides = {1, 2}, .padding = Padding::same}); }},
    {"grouped conv2d", [](X x) { return conv2d(images(x), weights(x, {2, 1, 1, 4}), {.dilations = {2, 1}}); }},
    {"a filter", [](X x) { return conv2d(weights(x, {2, 3, 3, 2}), reshape(x, {2, 2, 2, 3})); }},
    {"depthwise_conv2d",
     [](X x) { return depthwise_conv2d(images(x), weights(x, {1, 3, 2, 2}), {.padding = Padding::same}); }},
    {"avg_pool", [](X x) { return avg_pool(images(x), {.padding = Padding::same}); }},
    {"max_pool", [](X x) { return max_pool(images(x), {.size = {1, 2}}); }, false},
    {"inverse", [](X x) { return inverse(matrices(x)); }},
    {"solve", [](X x) { return solve(matrices(x), weights(x, {6, 2, 1})); }},
    {"right-hand sides", [](X x) { return solve(matrices(weights(x, {24})), reshape(x, {6, 2, 2})); }},
    {"determinants", [](X x) { return determinant(matrices(x)) + log_determinant(matrices(x)).log_abs; }},
    {"no gradient", [](X x) { return x * stop_gradient(reverse(x, {0})) + floor(reduce_sum(x)); }},
    {"a scan", running_rows},
    {"a scan with a counter", neighbours_by_counter},
    {"a scan that updates", updates_in_place},
    {"a counted loop", counted_loop},
    {"a loop on data", loop_on_data},
    {"branches", branches},
    {"known branches", known_branch},
    {"recompute", [](X x) { return recompute([](Carries in) { return Outputs{in[0] * shifted(in[0])}; }, {x})[0]; }},
    {"find_root",
     [](X x) { return find_root([&](X z) { return z * z * z + z - x * shifted(x) - x; }, zeros_like(x)); }},
    {"solve_ode", decayed},
    {"custom_gradient", with_own_rule, false},
};

TEST_CASE("patterns are exact, and the values are the dense ones") {
  for (const Function& function : functions) {
    DYNAMIC_SECTION(function.name) {
      Graph graph({.seed = 1});
      const Output x = graph.placeholder<double>("x", {4, 6});
      const Output y = function.apply(x);
      const SparseMatrix first = sparse_jacobian(y, x);
      CHECK(check_against(first, jacobian(y, x), x, 25) == entries_of(first));
      const Output loss = exp(0.3 * y);
      const SparseMatrix second = sparse_hessian(loss, x);
      const Entries nonzeros = check_against(second, hessian(loss, x), x, 25);
      if (function.has_exact_hessian) CHECK(nonzeros == entries_of(second));
      CHECK(std::ssize(second.rows) < 24 * 24 / 2);
    }
  }
}

TEST_CASE("sparse derivatives of random graphs are the dense ones") {
  for (const unsigned seed : seeds(60)) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Graph graph({.seed = seed});
    const Output x = graph.placeholder<double>("x", {4, 6});
    Outputs values = {x};
    const auto pick = [&] { return values[random() % values.size()]; };
    for (int i = 0; i < 4; ++i) {
      // The last function's custom rule is not a true gradient and has no Hessian, so it is left out.
      const Output y = flat(functions[random() % (functions.size() - 1)].apply(i % 2 == 0 ? pick() : values.back()));
      const Output part = reshape(slice(tile(y, {24}), {Slice{0, 24}}), {4, 6});
      values.push_back(random() % 2 == 0 ? sin(part) : tanh(part + 0.1) * pick());
    }
    const Output y = slice(flat(values.back()), {Slice{0, static_cast<int>(1 + random() % 24)}});
    check_against(sparse_jacobian(y, x), jacobian(y, x), x);
    check_against(sparse_hessian(y, x), hessian(y, x), x);
  }
}

}  // namespace
}  // namespace symgrad::test
