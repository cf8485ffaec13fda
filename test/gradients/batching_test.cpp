// Every op under vmap, against the same op applied to one row after another.
#include <set>
#include <symgrad/autodiff/graph/node_data.hpp>
#include <symgrad/ops/op_table.hpp>

#include "samples.hpp"
#include "support/row_loop.hpp"

namespace symgrad::test {
namespace {

constexpr int row_count = 3;

// True for an op that has no inputs, or that writes a variable, which vmap refuses.
bool is_never_batched(const OpDef& op) {
  return op.signature.inputs().empty() || op.engine->writes.variables != nullptr;
}

TEST_CASE("every op has a batching rule, unless it is a map or only its shape is read") {
  const BatchingRegistry registry = standard_batching();
  for (const auto& [name, op] : detail::standard_ops().all()) {
    INFO(name);
    const bool needs_none = is_never_batched(*op) || op->engine->map || op->shape_only_inputs != 0;
    CHECK((registry.find(name) == nullptr) == needs_none);
  }
}

// The ops that no gradient sample and no gradient rule builds.
Outputs other_ops(const Outputs& x) {
  const Output holds = x[0] > 0;
  const Output line = reshape(x[0], {6});
  Outputs results = {argmax(x[0], 1), op_named("ArgMin", {x[0], 0}), reduce_all(holds, {.axes = {0}}),
                     reduce_any(holds)};
  for (const char* op : {"Ceil", "Floor", "Rint", "Round", "Sign", "IsFinite", "IsInf", "IsNan", "OnesLike", "Rank",
                         "Size", "Shape", "ZerosLike", "StopGradient"}) {
    results.push_back(op_named(op, {x[0]}));
  }
  for (const char* op :
       {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual", "FloorDiv", "TruncateDiv"})
    results.push_back(op_named(op, {x[0], x[0][0]}));
  for (const char* op : {"LogicalAnd", "LogicalOr"}) results.push_back(op_named(op, {holds, holds[1]}));
  results.push_back(custom_gradient(x[0][1], {x[0], line}, [](GradientContext& c) {
    c.set(0, c.input(0) * c.grad(0));
    c.set(1, tile(c.output(0) * c.grad(0), {2}));
  }));
  Graph graph = x[0].graph();
  const Output place = cast<std::int64_t>(abs(line[0]) > 0.1);
  results.insert(results.end(),
                 {logical_not(holds), op_named("Where", {line > -9}), range(place, place + 3), x[0][{Slice{}, place}],
                  block(x[0], {place, place}, {1, 2}), random_normal(graph, {2}), truncated_normal(graph, {2, 3}),
                  op_named("SparseReshape", {graph.constant(Tensor::from<std::int64_t>({0, 1, 1, 1}, {2, 2})),
                                             std::vector<std::int64_t>{2, 3}, std::vector<std::int64_t>{3, 2}})});
  const Output sorted = sort(x[0]);
  results.insert(results.end(),
                 {op_named("LowerBound", {sorted, x[0]}), op_named("UpperBound", {sorted, x[0]}),
                  searchsorted(sorted, x[0], {.right = true}), random_integers(graph, {3}, -4, 9),
                  random_categorical(x[0], 4), op_named("BroadcastArgs", {shape_of(x[0]), shape_of(x[0][0])})});
  return results;
}

/// One node, with the values that its inputs had.
struct Application {
  Graph graph;  // The bodies among its attrs refer to it.
  const OpDef* op;
  Attrs attrs;
  std::vector<Tensor> inputs;
};

// The distinct nodes of the samples and of their gradients, up to a few for each op.
std::vector<Application> applications() {
  constexpr int most_for_an_op = 6;
  std::vector<GradientSample> samples = gradient_samples();
  samples.push_back({"", {{2, 3}}, [](const Outputs& x) {
                       Output total = reduce_sum(x[0]);
                       for (const Output& value : other_ops(x)) total += reduce_sum(cast<double>(value));
                       return total;
                     }});
  std::vector<Application> all;
  std::map<std::string, std::set<std::string>> seen;
  for (const GradientSample& sample : samples) {
    Graph graph;
    Outputs xs;
    for (const Tensor& value : point_for(sample)) xs.push_back(graph.constant(value));
    gradients(square(sample.function(xs)), xs);
    Session session(graph, {.threads = 1, .optimize = false});
    session.initialize_variables();
    for (const Node& node : graph.nodes()) {
      const detail::NodeData& data = detail::Handles::node(node);
      if (data.is_sealed || is_never_batched(node.op())) continue;
      std::string types;
      for (const Output& value : node.inputs())
        types += to_string(value.shape()) + std::string(to_string(value.dtype()));
      std::set<std::string>& known = seen[node.op_type()];
      const bool is_sampled = node.op_type() == sample.op || sample.op.empty();
      if (!is_sampled && (std::ssize(known) >= most_for_an_op || known.contains(types))) continue;
      if (sample.op.empty() && known.contains(types)) continue;
      known.insert(types);
      all.push_back({graph, &node.op(), data.attrs, session.run({}, node.inputs())});
    }
  }
  return all;
}

// Floats differ a little from row to row. Other values are reversed in one row if `varies`, and a scalar is changed.
Tensor rows_like(const Tensor& value, bool varies) {
  Doubles all;
  for (int row = 0; row < row_count; ++row) {
    Doubles own = doubles(value);
    if (is_float(value.dtype())) {
      for (double& element : own) element *= 1 - 0.07 * row;
    }
    for (double& element : own) element = std::min(element, 1e15);  // A double cannot hold the largest int64.
    if (!is_float(value.dtype()) && varies && row == 1) {
      std::ranges::reverse(own);
      if (own.size() == 1) own[0] = own[0] == 0 ? 1 : own[0] - 1;
    }
    all.insert(all.end(), own.begin(), own.end());
  }
  detail::Dims dims = value.shape().dims();
  dims.insert(0, row_count);
  return tensor_of(value.dtype(), all, Shape::of(dims));
}

Outputs by_unrolling(const RowFunction& function, const Inputs& xs) {
  std::vector<Outputs> results;
  for (int row = 0; row < row_count; ++row) {
    Outputs parts;
    for (const Input& x : xs) parts.push_back(x.output()[row]);
    const Outputs own = function(parts);
    results.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) results[i].push_back(own[i]);
  }
  Outputs stacks;
  for (const Outputs& rows : results) stacks.push_back(stack(rows));
  return stacks;
}

// The outputs for all rows, and then the gradients. The inputs with a bit in `choice` are batched.
std::vector<Tensor> mapped(const Application& node, unsigned choice, bool varies, RowMapper map) {
  Graph graph;
  Outputs inputs;
  Outputs batched;
  Outputs floats;
  std::vector<Feed> feeds;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const bool is_batched = (choice >> i & 1) != 0;
    const Tensor value = is_batched ? rows_like(node.inputs[i], varies) : node.inputs[i];
    const bool is_fed = is_batched || is_float(value.dtype());
    inputs.push_back(is_fed ? graph.placeholder(fmt::format("x{}", i), value.dtype(), value.shape())
                            : graph.constant(value));
    if (is_fed) feeds.push_back({inputs[i], value});
    if (is_batched) batched.push_back(inputs[i]);
    if (is_float(value.dtype())) floats.push_back(inputs[i]);
  }
  const auto of_row = [&](const Outputs& row) {
    Outputs operands = inputs;
    for (std::size_t i = 0, next = 0; i < inputs.size(); ++i) {
      if ((choice >> i & 1) != 0) operands[i] = row[next++];
    }
    return apply_op(*node.op, operands, node.attrs);
  };
  Outputs results = map(of_row, batched);
  Outputs losses;
  for (const Output& result : results) {
    if (is_float(result.dtype())) losses.push_back(sin(result + 0.3));
  }
  if (!losses.empty() && !floats.empty()) {
    for (const Gradient& gradient : gradients(losses, floats)) results.push_back(gradient);
  }
  for (const Node& built : graph.nodes()) {
    if (detail::standard_ops().find(built.op_type()) == nullptr) FAIL("a rule emits " << built.op_type());
  }
  return Session(graph, {.threads = 1, .optimize = map == by_vmap}).run(feeds, results);
}

// Bit masks of batched inputs: every subset of up to five inputs. Of more, each one alone and each prefix.
std::vector<unsigned> choices_for(int inputs) {
  std::vector<unsigned> choices;
  for (unsigned choice = 1; choice < 1U << std::min(inputs, 12); ++choice) {
    if (inputs <= 5 || std::has_single_bit(choice) || std::has_single_bit(choice + 1)) choices.push_back(choice);
  }
  return choices;
}

TEST_CASE("every op under vmap agrees with a loop, in value and gradient, for each choice of batched inputs") {
  std::set<std::string> compared;
  for (const Application& node : applications()) {
    for (const unsigned choice : choices_for(static_cast<int>(node.inputs.size()))) {
      std::string shapes;
      for (const Tensor& input : node.inputs) shapes += to_string(input.shape());
      INFO(node.op->name << " on " << shapes << ", with the inputs " << fmt::format("{:b}", choice));
      for (const bool varies : {true, false}) {
        std::vector<Tensor> expected;
        try {
          expected = mapped(node, choice, varies, by_unrolling);
        } catch (const InvalidArgument&) {  // An axis must be a constant, or the rows do not fit the op or each other.
          continue;
        }
        std::vector<Tensor> actual;
        CHECK_NOTHROW(actual = mapped(node, choice, varies, by_vmap));
        if (!actual.empty()) check_same(actual, expected);
        compared.insert(node.op->name);
        break;
      }
    }
  }
  for (const auto& [name, op] : detail::standard_ops().all()) {
    INFO(name);
    CHECK((is_never_batched(*op) || compared.contains(std::string(name))));
  }
}

// The value with the gradients of each row, and then the gradients of those.
std::vector<Tensor> mapped_sample(const GradientSample& sample, unsigned choice, int rows, RowMapper map) {
  Graph graph({.seed = 3});
  Outputs inputs;
  Outputs batched;
  std::vector<Feed> feeds;
  for (const Tensor& point : point_for(sample)) {
    const bool is_batched = (choice >> inputs.size() & 1) != 0;
    const Tensor value = is_batched ? rows_like(point, false).rows(0, rows) : point;
    const Shape shape = sample.takes_unknown_extents ? Shape(std::vector(value.shape().rank(), any)) : value.shape();
    feeds.push_back({inputs.emplace_back(graph.placeholder<double>(fmt::format("x{}", inputs.size()), shape)), value});
    if (is_batched) batched.push_back(inputs.back());
  }
  const auto of_row = [&](const Outputs& row) {
    Outputs xs = inputs;
    for (std::size_t i = 0, next = 0; i < xs.size(); ++i) {
      if ((choice >> i & 1) != 0) xs[i] = row[next++];
    }
    // A scan stacks only values whose extents depend on no data.
    Outputs results = {reduce_sum(sin(sample.function(xs)))};
    for (const Gradient& gradient : gradients(results[0], xs))
      results.push_back(reshape(gradient, shape_of(xs[results.size() - 1])));
    return results;
  };
  Outputs results = map(of_row, batched);
  Outputs losses;
  for (const Output& result : results) losses.push_back(sin(result));
  for (const Gradient& gradient : gradients(losses, inputs)) results.push_back(gradient);
  Session session(graph, {.threads = 1, .optimize = map == by_vmap});
  session.initialize_variables();
  return session.run(feeds, results);
}

TEST_CASE("every gradient sample under vmap agrees with a loop, to second order and on unknown extents") {
  int row = 0;
  for (const GradientSample& sample : gradient_samples()) {
    for (const unsigned choice : choices_for(static_cast<int>(sample.shapes.size()))) {
      const int rows = row % 7 == 0 ? 0 : row % 7 == 1 ? 1 : row_count;
      INFO("sample " << row++ << ", for " << sample.op << ", " << rows << " rows of " << fmt::format("{:b}", choice));
      CHECK_NOTHROW(
          check_same(mapped_sample(sample, choice, rows, by_vmap), mapped_sample(sample, choice, rows, by_loop)));
    }
  }
}

TEST_CASE("every gradient sample has the same Jacobian by rows, by columns and in chunks") {
  for (const GradientSample& sample : gradient_samples()) {
    INFO(sample.op);
    Graph graph;
    Outputs xs;
    std::int64_t columns = 0;
    for (const Tensor& value : point_for(sample)) {
      xs.push_back(graph.variable(fmt::format("x{}", xs.size()), value));
      columns += value.size();
    }
    // The Jacobian of a few sums has few rows, and that of many copies of them has few columns.
    const Output flat = reshape(sample.function(xs), {-1});
    const Output y = stack({reduce_sum(sin(flat)), reduce_sum(flat * flat)});
    Outputs expected;
    for (const Output& x : xs) expected.push_back(stack({gradients(y[0], {x})[0], gradients(y[1], {x})[0]}));
    Outputs by_columns = jacobians(tile(y, {columns}), xs, {.chunk_bytes = 2000});
    for (Output& block : by_columns) block = columns > 0 ? block[Slice{0, 2}] : block;
    const Outputs by_rows = jacobians(y, xs);
    Session session(graph, {.threads = 1});
    session.initialize_variables();
    Outputs all = expected;
    all.insert(all.end(), by_rows.begin(), by_rows.end());
    all.insert(all.end(), by_columns.begin(), by_columns.end());
    const std::vector<Tensor> got = session.run({}, all);
    const auto part = [&](std::size_t i) { return std::vector(&got[i * xs.size()], &got[i * xs.size()] + xs.size()); };
    check_same(part(1), part(0));
    check_same(part(2), part(0));
  }
}

}  // namespace
}  // namespace symgrad::test
