#include "graph_text.hpp"

namespace symgrad::test {
namespace {

std::ptrdiff_t count_op(const GraphDef& file, const std::string& op) {
  return std::ranges::count(file.nodes(), op, &GraphDef::NodeDef::op);
}

struct FlaggedModel {
  Tensor result_of(const GraphDef& file, const Output& value) const {
    const Graph copy = import_graph_def(file);
    Session other(copy);
    other.initialize_variables();
    return other.run({{copy.output("x"), batch}}, {copy.output(value.name())})[0];
  }

  Graph graph;
  Output x = graph.placeholder<float>("x", {any, 2});
  Output training = graph.placeholder<bool>("training", {});
  Tensor batch = Tensor::from<float>({1, 2, 3, 7}, {2, 2});
  Session session{graph};
};

TEST_CASE_METHOD(FlaggedModel, "a model with a fed training flag is frozen for inference once the flag is pinned") {
  const Output y = layers::Dropout(0.5)(layers::BatchNorm("norm")(x, training), training).named("y");
  session.initialize_variables();
  session.run({{x, batch}, {training, true}}, {y});
  const GraphDef file = to_graph_def(graph, {.outputs = {y}, .freeze = session, .pinned = {{training, false}}});
  check_close(result_of(file, y), doubles(session.run({{x, batch}, {training, false}}, {y})[0]));
  CHECK(count_op(file, "Placeholder") == 1);
  CHECK(count_op(file, "VarHandleOp") + count_op(file, "RandomUniform") + count_op(file, "Mean") == 0);

  CHECK_ERROR(to_graph_def(graph, {.outputs = {y}, .freeze = session}), InvalidArgument, "cannot write a variable",
              "\"training\"", "ExportOptions::pinned");
  CHECK_ERROR(to_graph_def(graph, {.outputs = {y}, .freeze = session, .pinned = {{training, true}}}), InvalidArgument,
              "cannot write a variable");
}

TEST_CASE_METHOD(FlaggedModel, "a frozen graph leaves out only the writes that its pinned values turn off") {
  const Variable total = graph.variable("total", Tensor::scalar(5.0F));
  const Output sum = reduce_sum(x);
  const Output share = cast<float>(training) * 0.25;
  session.initialize_variables();
  const auto frozen_with = [&](const Output& write) {
    const Output y = with_effects(sum + total, {write.node()});
    return result_of(to_graph_def(graph, {.outputs = {y}, .freeze = session, .pinned = {{training, false}}}), y);
  };
  check_close(frozen_with(assign(total, where(training, sum, total))), {18});
  check_close(frozen_with(assign(total, total * (1 - share) + sum * share)), {18});
  check_close(frozen_with(assign_sub(total, (total - sum) * share)), {18});
  CHECK_ERROR(frozen_with(assign_add(total, 1 + share)), InvalidArgument, "cannot write a variable");
  CHECK_ERROR(frozen_with(assign(total, where(training, total, sum))), InvalidArgument, "cannot write a variable");
}

TEST_CASE_METHOD(FlaggedModel, "any placeholder can be pinned, frozen or not, and is checked as a feed is") {
  const Output scale = graph.placeholder<float>("scale", {any});
  const Output y = cond(training, [&] { return Outputs{x * scale}; }, [&] { return Outputs{x}; })[0];
  check_close(result_of(to_graph_def(graph, {.pinned = {{training, true}, {scale, {2, 10}}}}), y), {2, 20, 6, 70});
  CHECK_ERROR(to_graph_def(graph, {.pinned = {{x, 1}}}), InvalidArgument, "\"x\"", "one number");
  CHECK_ERROR(to_graph_def(graph, {.pinned = {{y, batch}}}), InvalidArgument, this_line(), "takes placeholders");
  CHECK_ERROR(to_graph_def(graph, {.pinned = {{x, batch}, {x, batch}}}), InvalidArgument, "pinned twice");
  CHECK_ERROR(to_graph_def(Graph(), {.pinned = {{x, batch}}}), InvalidArgument, "graph");

  const Graph other = imported(number("usual", 1) +
                               node("rate", "PlaceholderWithDefault", {"usual"}, "dtype", attr("shape", "shape {}")));
  const Output rate = other.output("rate");
  Session pinned(import_graph_def(to_graph_def(other, {.outputs = {rate}, .pinned = {{rate, 4}}})));
  CHECK(value_in(pinned, "rate") == 4);
  CHECK(pinned.graph().nodes().size() == 1);
}

TEST_CASE_METHOD(FlaggedModel, "a file tells which of its values have lost a custom gradient") {
  const auto straight = [](const Output& value) {
    return custom_gradient(round(value), {value}, [](GradientContext& c) { c.set(0, c.grad(0)); });
  };
  const Output rounded = straight(x).named("rounded");
  const Output in_branch = cond(training, [&] { return Outputs{straight(x)}; }, [&] { return Outputs{x}; })[0];
  CHECK(lost_gradient_rules(to_graph_def(graph, {.outputs = {x}})).empty());
  const GraphDef file = to_graph_def(graph, {.outputs = {rounded}});
  CHECK(lost_gradient_rules(file) == std::vector<std::string>{"rounded"});
  check_close(result_of(file, rounded), {1, 2, 3, 7});
  CHECK(lost_gradient_rules(to_graph_def(graph, {.outputs = {in_branch}})).size() == 1);

  const std::string text = node("theirs", "IdentityN", {}, "", attr("_gradient_op_type", "s: 'CustomGradient-7'")) +
                           node("call", "PartitionedCall", {}, "", attr("_gradient_op_type", "s: 'PartitionedCall-8'"));
  CHECK(lost_gradient_rules(detail::parse_graph_def(text, "model.pbtxt")) == std::vector<std::string>{"theirs"});
}

}  // namespace
}  // namespace symgrad::test
