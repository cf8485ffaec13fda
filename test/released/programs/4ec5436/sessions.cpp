// Running graphs, writing variables, profiling, and the helpers of a training loop.
#include <array>
#include <span>

#include "check.hpp"

namespace program {
namespace {

void use_writes() {
  sg::Graph graph;
  const sg::Variable v = given(graph, {1, 2, 3});
  expect(sg::assign(v, {4.0, 5.0, 6.0}), {4, 5, 6});
  expect(sg::assign_add(v, 1), {2, 3, 4});
  expect(sg::assign_sub(v, 1), {0, 1, 2});
  expect(sg::assign_rows(v, {2}, {9.0}), {1, 2, 9});
  expect(sg::assign_add_rows(v, {0, 0}, 1), {3, 2, 3});
  expect(sg::assign_sub_rows(v, {1}, 2), {1, 0, 3});
  const sg::Operation both = sg::group({sg::assign_add(v, 1), sg::assign_add(v, 10)}, "both");
  expect(sg::value_after(v, both), {12, 13, 14});

  sg::Session session(graph);
  session.run({}, {}, {sg::zero_initializer(v, true, "clear")});
  expect(session.run({}, {sg::with_effects(v + 1, {both})})[0], {1, 1, 1});
  expect(session.read(v), {11, 11, 11});
  expect_error<sg::InvalidArgument>([&] { session.run({}, {}, {sg::zero_initializer(v)}); });
}

void use_profiler() {
  sg::Graph graph;
  const sg::Output x = graph.placeholder<float>("x", {2, 2});
  const sg::Output y = sg::matmul(x, x).named("y");
  sg::Session session(graph);
  sg::Profiler profiler;
  for (int i = 0; i < 2; ++i) session.run({{x, {1, 2, 3, 4}}}, {y});
  const sg::Profile profile = profiler.profile();
  const auto& [runs, seconds, phases, ops, peak_bytes] = profile;
  expect(runs == 2 && seconds > 0 && !phases.empty() && peak_bytes >= 0);
  expect(profile.runs == 2 && profile.seconds > 0 && profile.phases == phases && profile.peak_bytes == peak_bytes);
  const auto product = std::ranges::find(profile.ops, "y", &sg::Profile::Op::node);
  expect(product != ops.end());
  const auto& [type, node, location, phase, op_seconds, flops, bytes] = *product;
  expect(type == "MatMul" && contains(location.file, "sessions.cpp") && phase >= 0 && op_seconds >= 0 && bytes > 0);
  expect(product->type == type && product->location.line > 0 && product->phase == phase && product->flops == 16);
  expect(product->seconds == op_seconds && product->bytes == bytes);
  expect(contains(profile.table(), "MatMul") && !profile.table(1).empty() && contains(profiler.plan(), "MatMul"));
  profiler.write_chrome_trace("trace.json");
  expect(contains(contents_of("trace.json"), "MatMul"));
}

void use_batches() {
  sg::BatchOrder order(5, {.size = 4, .shuffle = false, .seed = 1, .drop_remainder = true, .share = 1, .shares = 2});
  const std::span<const std::int64_t> indices = order.indices(0);
  expect(order.steps_per_epoch() == 1 && indices.size() == 2 && indices[0] == 2);
  sg::Batches batches({Doubles{1, 2, 3}, sg::Tensor::from<int>({4, 5, 6})}, sg::BatchOptions{2, false, 0, false, 0, 1});
  expect(batches.steps_per_epoch() == 2);
  expect(batches.at(2)[1], {4, 5});

  std::FILE* file = std::fopen("progress.txt", "w");
  sg::ProgressBar bar("first", 3, {.stream = file});
  bar.advance();
  bar.advance(2);
  bar.set_status("done");
  bar.finish();
  sg::ProgressBar("second", 1, sg::ProgressBarOptions{file}).advance();
  std::fflush(file);
  expect(contains(contents_of("progress.txt"), "done") && contains(contents_of("progress.txt"), "second"));
}

}  // namespace

void use_sessions() {
  use_writes();
  use_profiler();
  use_batches();
  expect(sg::available_cores() >= 1 && !sg::instruction_set().empty());

  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", {sg::any});
  const sg::Variable w = given(graph, {2, 3});
  const sg::Output scaled = x * w;
  const sg::Output y = sg::reduce_sum(scaled);
  sg::Session session(graph, {.threads = 2, .optimize = false, .check_numerics = true});
  expect(session.graph() == graph && session.threads() == 2 && !session.is_initialized(w));
  expect_error<sg::FailedPrecondition>([&] { session.read(w); });
  session.initialize_variables();
  expect_error<sg::FailedPrecondition>([&] { session.run({}, {y}); });
  expect_error<sg::NonFinite>([&] { session.run({{x, {1.0, infinity}}}, {y}); });

  const Doubles named = {1, 1};
  const std::array<double, 2> array = {1, 1};
  const std::vector<sg::Feed> feeds = {{x, named},         {x, array},  {x, std::span(named)},
                                       {x, Doubles{1, 1}}, {x, {1, 1}}, {.target = x, .value = sg::Tensor::from(named)},
                                       {scaled, {4, 1}}};
  for (const auto& [target, value] : feeds) expect(session.run({{target, value}}, {y}, {}, sg::RunOptions{})[0], {5});

  sg::Session handle = session;
  handle.write(w, {4, 5});
  expect(session.read_rows(w, {1, 0}), {5, 4});
  session.reset_variables({w});
  expect(handle.read(w), {2, 3});

  sg::Session fast(graph, sg::SessionOptions{1, true, false});
  fast.write(w, named);
  sg::Callable step = fast.prepare({x}, {y, w}, {sg::assign_add(w, 1)});
  sg::Callable copy = step;
  const std::vector<sg::Tensor>& results = step(named);
  const std::vector<sg::Argument> arguments = {named};
  expect(copy.call(arguments)[0], {4});
  expect(results[0], {2});
  step = std::move(copy);
  const std::function<std::vector<sg::Tensor>(const Doubles&)> function = step;
  expect(function(named)[1], {3, 3});
}

}  // namespace program
