// Ops of the program's own, from a single function to a kernel in stages.
#include "check.hpp"

namespace program {
namespace {

void use_extents() {
  const sg::Extent batch = sg::Extent::symbol(), wide = sg::Extent::symbol(true), six = 6;
  expect(six.is_known() && six.value() == 6 && !batch.is_known() && batch.value() == sg::any && batch != wide);
  expect(exact_div(batch * 64, 8) == batch * 9 - batch && floor_div(six + 1, 2) == 3 && sg::Extent() == 0);
  expect(known_less(min(six, 2), max(six, 2)) && !known_less(six, batch));
  sg::Extents extents = sg::to_extents({sg::any, 2});
  extents.push_back(six);
  expect(extents.size() == 3 && extents[1] == 2 && extents.end() - extents.begin() == 3 && extents != sg::Extents{2});
  expect(sg::product(extents, 1) == 12 && !sg::product(extents).is_known());
  expect(sg::to_shape(extents) == sg::Shape{sg::any, 2, 6});
  expect(sg::to_string(extents) == "[?, 2, 6]" && sg::to_string(batch) == "?");
}

// Each row's sum, times the attr "scale", `copies` times over.
void infer_row_sums(sg::InferContext& c) {
  const sg::NodeContext& node = c;
  expect(c.inputs() == 2 && c.outputs() == 1 && c.dtype(0) == sg::DType::float64);
  c.require_rank_at_least(0, 1);
  c.require_rank(0, 2);
  if (node.attr<double>("scale") < 0) c.fail("the scale is {}", c.attr<double>("scale"));
  const sg::Ints copies = c.ints(1);
  expect(copies.size() == 1 && c.axis(-1, c.rank(0)) == 1);
  c.set(0, {c.shape(0)[0], c.same(copies[0], c.scalar(1), "copies")});
}

void prepare_row_sums(sg::PrepareContext& c) {
  expect(c.inputs() == 2 && c.outputs() == 1 && c.dtype(0) == c.output_dtype(0));
  const std::int64_t rows = c.shape(0)[0], columns = c.shape(0)[1], copies = c.output_shape(0)[1];
  const std::int64_t row_step = c.strides(0)[0], column_step = c.strides(0)[1];
  expect(c.ints(1)[0] == copies);
  const double* scale = &c.state([&] { return c.attr<double>("scale"); });
  const std::span<std::int64_t> offsets = c.array<std::int64_t>(columns);
  for (std::int64_t j = 0; j < columns; ++j) offsets[j] = j * column_step;
  const std::int64_t sums = c.workspace(rows * sizeof(double)), own = c.scratch(sizeof(double));
  c.count_flops(rows * columns);
  c.parallel(rows, 100, [=](const sg::Task& task) {
    double* sum = task.scratch<double>(own);
    *sum = 0;
    for (const std::int64_t offset : offsets) *sum += task.input<double>(0)[task.index() * row_step + offset];
    task.workspace<double>(sums)[task.index()] = *sum * *scale;
  });
  c.serial(10, [=](const sg::Task& task) {
    expect(task.part() == 0 && task.parts() == 1);
    for (std::int64_t i = 0; i < rows; ++i) {
      if (std::isnan(task.workspace<double>(sums)[i])) task.fail("row {} is NaN", i);
    }
  });
  c.for_ranges(rows, 1, [=](const sg::Task& task, std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      std::fill_n(task.output<double>(0) + i * copies, copies, task.workspace<double>(sums)[i]);
    }
  });
}

void use_staged_kernel() {
  static const sg::OpDef op = {.name = "OwnRowSums",
                               .signature = "x: float64, copies: int32 -> sums: float64",
                               .attrs = {sg::required_attr<double>("scale")},
                               .infer = infer_row_sums,
                               .prepare = prepare_row_sums,
                               .expand = {},
                               .strided_inputs = true,
                               .rows =
                                   [](sg::RowContext& c) {
                                     expect(c.inputs() == 2 && c.shape(0)[0] == c.output_shape()[0]);
                                     expect(c.ints(1)[0] == c.output_shape(0)[1]);
                                     c.split(0);
                                     return true;
                                   },
                               .simplify = {},
                               .shape_only_inputs = 0,
                               .pure = true};
  sg::Graph graph;
  const sg::Output x = given(graph, {1, 2, 3, 4}, {2, 2});
  expect(sg::apply_op(op, {sg::transpose(x), 2}, {{"scale", 0.5}}, "sums")[0] + 1, {3, 3, 4, 4});
  expect(graph.node("sums").attr<float>("scale") == 0.5);
  expect_error<sg::InvalidArgument>([&] { sg::apply_op(op, {x, 1}, {{"scale", -1.0}}); });
  expect_error<sg::InvalidArgument>([&] { evaluate(sg::apply_op(op, {x * not_a_number, 1}, {{"scale", 1.0}})[0]); });
}

void use_plain_kernels() {
  // The sum of x times a weight that broadcasts to it.
  static const sg::OpDef weighted = {
      .name = "OwnWeightedSum",
      .signature = "x: T, weight: T -> sum: T; T: float",
      .attrs = {{.name = "times", .value = std::int64_t{1}, .required = false}},
      .infer =
          [](sg::InferContext& c) {
            c.require_broadcast(c.shape(1), c.shape(0));
            c.same(c.broadcast(c.shape(0), c.shape(1)), c.shape(0), "shapes");
            c.set(0, {});
          },
      .prepare = sg::plain_kernel([](const sg::KernelCall& call) {
        expect(call.inputs() == 2 && call.dtype(0) == call.output_dtype(0) && call.output_shape(0).rank() == 0);
        const std::span<const double> x = call.input<double>(0), weight = call.input<double>(1);
        double sum = 0;
        for (std::int64_t i = 0; i < call.shape(0).elements(); ++i) sum += x[i] * weight[i % weight.size()];
        call.output<double>(0)[0] = sum * call.attr<int>("times");
      }),
      .rows =
          [](sg::RowContext& c) {
            c.split(0);
            c.sum_outputs();
            return c.shape(0).size() == 2 && c.shape(1).size() == 1 && c.split_unless_broadcast(0);
          }};
  // Ones in the shape that its input spells out.
  static const sg::OpDef ones = {"OwnOnes", sg::Signature("extents: int32 -> ones: float64"), sg::Attrs{},
                                 [](sg::InferContext& c) {
                                   const auto* data = reinterpret_cast<const std::int32_t*>(c.data(0));
                                   if (data != nullptr) expect(data[0] == 2);
                                   c.set(0, c.extents(0));
                                 },
                                 [](sg::PrepareContext& c) {
                                   const std::int64_t count = c.output_shape(0).elements();
                                   c.check([](const sg::Task&) {});
                                   c.serial(
                                       1, [=](const sg::Task& task) { std::fill_n(task.output<double>(0), count, 1); });
                                 }};
  sg::Graph graph;
  const sg::Output x = sg::apply_op(graph, ones, {{2, 2}})[0];
  const sg::Attr times = {"times", sg::AttrValue(std::int64_t{3}), false};
  expect(sg::apply_op(weighted, {x, given(graph, {1, 2})}, {times})[0], {18});
  expect(times.name == "times" && std::get<std::int64_t>(times.value) == 3 && !times.required);
  expect_error<sg::InvalidArgument>([] { sg::Signature("x T"); });
}

}  // namespace

void use_custom_ops() {
  use_extents();
  use_staged_kernel();
  use_plain_kernels();

  static const sg::OpDef hypot = sg::elementwise_op("OwnHypot", [](auto x, auto y) { return std::hypot(x, y); });
  static const sg::OpDef half = sg::elementwise_op("OwnHalf", [](double x) { return x / 2; });
  static const sg::OpDef cube = {
      .name = "OwnCube", .signature = "x: T -> y: T", .infer = sg::same_as_input, .expand = [](const sg::Node& node) {
        return sg::Outputs{sg::pow(node.inputs()[0], 3)};
      }};
  static const sg::OpDef sum = {
      .name = "OwnSum",
      .signature = "x: T, y: T -> z: T",
      .infer = sg::broadcast_inputs,
      .prepare = sg::elementwise_op("OwnPlus", [](double x, double y) { return x + y; }).prepare,
      .simplify = [](const sg::SimplifyContext& c) -> std::optional<sg::Outputs> {
        const auto& [node, used] = c;
        if (!c.used[0]) return std::nullopt;
        return sg::Outputs{node.inputs()[0] + c.node.inputs()[1]};
      }};
  sg::Graph graph;
  const sg::Output x = given(graph, {3, 0});
  expect(sg::apply_op(half, sg::apply_op(hypot, {x, 4}))[0], {2.5, 2});
  expect(sg::apply_op(sum, {x, 1})[0], {4, 1});
  sg::GradientRegistry registry = sg::standard_gradients();
  registry.add(cube.name, sg::gradient_of_expansion);
  expect(sg::gradients(sg::apply_op(cube, {x})[0], {x}, {.registry = &registry})[0], {27, 0});
}

}  // namespace program
