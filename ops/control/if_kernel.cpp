#include "../../autodiff/compiler/compile.hpp"
#include "../../autodiff/compiler/executable.hpp"
#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "if_builder.hpp"

namespace symgrad::detail {
namespace {

// A branch with the extents and the constants of the plan that holds its node.
Program specialized_branch(const NodeData& node, bool taken) {
  Program program = {make_unnamed_graph()};
  GraphData& graph = *program.graph;
  graph.origin = node.origin;
  Outputs arguments;
  for (int i = first_if_capture; i < node.input_count(); ++i) {
    const Value argument = program.arguments.emplace_back(add_argument(graph, node.inputs[i].type()));
    const Tensor* constant = constant_of(node.inputs[i]);
    arguments.push_back(Handles::wrap(graph, constant != nullptr ? add_constant(graph, *constant) : argument));
  }
  for (const Output& result :
       InlinedBody(Handles::wrap(graph), branch_of(NodeContext(node), taken), arguments).results()) {
    program.results.push_back(Handles::value(result));
  }
  return program;
}

/// A branch is compiled when it is first taken, since the shapes in the other one may be wrong.
struct Branches {
  const NodeData* node;
  bool optimizes;
  std::optional<Executable> compiled[2] = {};

  Executable& operator[](bool taken) {
    std::optional<Executable>& branch = compiled[taken ? 1 : 0];
    if (!branch) branch.emplace(compile(specialized_branch(*node, taken), {.optimize = optimizes}));
    return *branch;
  }
};

class BranchResults final : public ResultSink {
 public:
  BranchResults(const Task& task, std::span<const Shape> shapes) : task_(task), shapes_(shapes) {}

  std::byte* place(int result, DType /*dtype*/, const Shape& shape) override {
    if (shape != shapes_[result]) {
      task_.fail("value {} of the branch has shape {}, not {}", result, to_string(shape), to_string(shapes_[result]));
    }
    return task_.output(result);
  }

 private:
  const Task& task_;
  std::span<const Shape> shapes_;
};

}  // namespace

void prepare_if(PrepareContext& c) {
  Branches* branches = &c.state([&] { return Branches{&c.node_data(), c.optimizes()}; });
  const std::span<Shape> inputs = c.array<Shape>(c.inputs());
  const std::span<Shape> outputs = c.array<Shape>(c.outputs());
  for (int i = 0; i < c.inputs(); ++i) inputs[i] = c.shape(i);
  for (int i = 0; i < c.outputs(); ++i) outputs[i] = c.output_shape(i);
  c.drive([=](const Task& task) {
    Executable& branch = (*branches)[*task.input<bool>(0)];
    for (int i = first_if_capture; i < std::ssize(inputs); ++i) {
      branch.set_argument(i - first_if_capture, task.input(i), inputs[i]);
    }
    BranchResults results(task, outputs);
    branch.run(results, task.pool());
  });
}

}  // namespace symgrad::detail
