#include "../../autodiff/compiler/compile.hpp"
#include "../../autodiff/compiler/kernels/lowering.hpp"
#include "../../autodiff/executor/evaluate.hpp"
#include "../../autodiff/executor/executable.hpp"
#include "../../autodiff/graph/add_node.hpp"
#include "../../autodiff/graph/core_ops.hpp"
#include "if_builder.hpp"

namespace symgrad::detail {
namespace {

// A copy of a branch, specialised to the extents and constants of its captures in this plan.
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
  bool is_checked[2] = {};  // Whether a branch's shape rules have run on its latest shapes.

  Executable& operator[](bool taken) {
    std::optional<Executable>& branch = compiled[taken ? 1 : 0];
    if (!branch) branch.emplace(compile(specialized_branch(*node, taken), options_for_run(optimizes)));
    return *branch;
  }

  // Runs the branch's shape rules, since its plan drops the nodes of which only the shape is used, and their checks
  // too.
  void check_shapes(bool taken, std::span<const Shape> shapes, bool have_changed) {
    bool& is_done = is_checked[taken ? 1 : 0];
    is_done = is_done && !have_changed;
    if (is_done) return;
    const ScratchList<ValueType> types(shapes.size() - first_if_capture);
    for (int i = first_if_capture; i < std::ssize(shapes); ++i) {
      types[i - first_if_capture] = node->inputs[i].type();
      types[i - first_if_capture].shape = to_extents(shapes[i]);
    }
    infer_body(branch_of(NodeContext(*node), taken), types);
    is_done = true;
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

// Lowers each branch as a loop of one step or none, whose carries are the small results.
bool lower_if(LowerContext& c) {
  Lowering& to = c.to;
  const auto is_small = [&](int i) { return c.output_shape(i).elements() <= costs::most_small_elements; };
  List<Ref> carries;
  List<KernelValues::Array> memory;
  for (int i = 0; i < c.outputs(); ++i) {
    memory.push_back(is_small(i) ? KernelValues::Array() : c.output_array(i));
    if (is_small(i))
      carries.insert(carries.end(), c.output_shape(i).elements(), to.code.constant(c.output_dtype(i), 0));
  }
  const Ref holds = c.index(0, 0);
  for (const bool taken : {true, false}) {
    const Program& branch =
        to.body_of(c.node_data(), taken ? 1 : 0, [&] { return specialized_branch(c.node_data(), taken); });
    List<KernelValues::Id> captures;
    for (int i = first_if_capture; i < c.inputs(); ++i) captures.push_back(to.capture(c.input(i)));
    const ScratchList<ValueType> types(captures.size());
    std::ranges::transform(c.types().subspan(first_if_capture), types.begin(), [](Operand each) { return *each.type; });
    infer_body(branch_of(c, taken), types);
    to.code.begin_loop(taken ? holds : to.code.advance(to.code.index(1), holds, -1), carries, true);
    const auto results = to.lower_body(branch, c.types().subspan(first_if_capture), captures, memory);
    carries.clear();
    for (int i = 0; i < c.outputs(); ++i) {
      if (!results || to.shape((*results)[i]) != c.output_shape(i)) return false;
      if (!is_small(i)) to.deliver(memory[i], (*results)[i]);
      if (is_small(i)) std::ranges::copy(to.elements((*results)[i]), std::back_inserter(carries));
    }
    to.code.end_loop(carries);
  }
  for (int i = 0, first = 0; i < c.outputs(); ++i) {
    const Shape& shape = c.output_shape(i);
    c.results[i] = is_small(i)
                       ? to.from_scalars(c.output_dtype(i), shape, std::span(carries).subspan(first, shape.elements()))
                       : to.in_memory(c.output_dtype(i), shape, memory[i]);
    if (is_small(i)) first += static_cast<int>(shape.elements());
  }
  return true;
}

void prepare_if(PrepareContext& c) {
  Branches* branches = &c.state([&] { return Branches{&c.node_data(), is_optimizing(c)}; });
  const std::span<Shape> inputs = c.array<Shape>(c.inputs());
  const std::span<Shape> outputs = c.array<Shape>(c.outputs());
  for (int i = 0; i < c.inputs(); ++i) inputs[i] = c.shape(i);
  for (int i = 0; i < c.outputs(); ++i) outputs[i] = c.output_shape(i);
  drive(c, [=](const Task& task) {
    const bool taken = *task.input<bool>(0);
    Executable& branch = (*branches)[taken];
    bool have_changed = false;
    for (int i = first_if_capture; i < std::ssize(inputs); ++i) {
      if (branch.set_argument(i - first_if_capture, task.input(i), inputs[i])) have_changed = true;
    }
    branches->check_shapes(taken, inputs, have_changed);
    BranchResults results(task, outputs);
    branch.run(results, pool_of(task));
  });
}

}  // namespace symgrad::detail
