#include "scalar_tape.hpp"

#include <unordered_map>

#include "../graph/add_node.hpp"
#include "../graph/core_ops.hpp"
#include "kernels/lowering.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// A row of the attr "tape". An op has the number of its kind, and the rows of its operands. The results of the attr
/// "body" are a node of each kind.
struct Row {
  static constexpr int64_t input = -1;     // The first operand is the input's number.
  static constexpr int64_t constant = -2;  // The operands are the constant's bits and dtype.

  int64_t kind;
  std::array<int64_t, 3> operands = {};
};

bool lower_tape(LowerContext& c) {
  std::vector<Term> kinds;
  for (const Value sample : c.attr<BodyPointer>("body")->results) {
    kinds.emplace_back(map_term(*sample.node)).operands = InlineVector<int, 3>::filled(sample.node->input_count(), 0);
  }
  const Tensor& tape = get_attr<Tensor>(c.node_data(), "tape");
  loops::Builder& code = c.to.code;
  code.reserve(tape.shape()[0]);
  std::vector<Ref> values;
  values.reserve(tape.shape()[0]);
  for (const Row& row : std::span(reinterpret_cast<const Row*>(bytes_of(tape)), tape.shape()[0])) {
    if (row.kind == Row::input) {
      values.push_back(c.to.element(c.input(static_cast<int>(row.operands[0])), 0));
    } else if (row.kind == Row::constant) {
      values.push_back(code.constant(static_cast<DType>(row.operands[1]), row.operands[0]));
    } else {
      Term& term = kinds[row.kind];
      std::copy_n(row.operands.begin(), term.operands.size(), term.operands.begin());
      values.push_back(build_term(code, term, values));
    }
  }
  c.to.cost += costs::scalar_op_cost * static_cast<double>(values.size());
  const auto& results = get_attr<std::vector<int64_t>>(c.node_data(), "results");
  for (int i = 0; i < c.outputs(); ++i) c.results[i] = c.to.scalar(c.output_dtype(i), values[results[i]]);
  return true;
}

const OpDef& tape_op() {
  static const OpDef op = {
      .name = "Tape",
      .signature = "inputs: list(Tin) -> outputs: list(Tout)",
      .attrs = {required_attr<Tensor>("tape"), required_attr<BodyPointer>("body"),
                required_attr<std::vector<int64_t>>("results"), required_attr<std::vector<DType>>("Tout")},
      .infer =
          [](InferContext& c) {
            for (int i = 0; i < c.outputs(); ++i) c.set(i, Extents());
          },
      .prepare = prepare_straight,
      .engine = Engine{.lower = lower_tape, .never_fails = true}};
  return op;
}

}  // namespace

int ScalarTape::kind_of(const NodeData& node) {
  const auto is_alike = [&](const Kind& kind) {
    return kind.sample->op == node.op && kind.sample->inputs.back().type().dtype == node.inputs.back().type().dtype &&
           ((node.attrs.empty() && kind.sample->attrs.empty()) || kind.op == node.op->engine->map(NodeContext(node)));
  };
  const auto found = std::ranges::find_if(kinds_, is_alike);
  if (found != kinds_.end()) return static_cast<int>(found - kinds_.begin());
  const MapInstruction op = node.op->engine->map(NodeContext(node));
  if (op.loop == nullptr || op.may_fail() || std::ssize(kinds_) == costs::most_tape_kinds) return -1;
  kinds_.push_back({&node, op});
  return static_cast<int>(kinds_.size()) - 1;
}

bool ScalarTape::try_add(NodeData& node, const std::function<const Tensor*(Value)>& constant_for) {
  // Shape rules follow the values of integers.
  if (!node.op->engine->map || !node.outputs[0].shape.empty() || is_index(node.outputs[0].dtype)) return false;
  const int kind = kind_of(node);
  if (kind < 0) return false;
  // A constant can make a costly op cheap, as it does a power. Only the op's own rule knows how.
  if (kinds_[kind].op.cost > costs::most_taped_constant_cost && std::ranges::any_of(node.inputs, constant_for))
    return false;
  nodes_.push_back(&node);
  kinds_of_nodes_.push_back(kind);
  return true;
}

void ScalarTape::clear() {
  kinds_.clear();
  nodes_.clear();
  kinds_of_nodes_.clear();
}

NodeData& ScalarTape::add_node(GraphData& graph, std::span<NodeData* const> results,
                               const std::function<Value(Value)>& outer,
                               const std::function<const Tensor*(Value)>& constant_for) const {
  const int first = nodes_.front()->id;
  std::vector<int> row_of_node(nodes_.back()->id - first + 1, -1);
  std::unordered_map<Value, int, ValueHash> row_of_input;
  std::vector<Row> rows;
  rows.reserve(nodes_.size() + nodes_.size() / 8);
  NodeSpec spec = {&tape_op()};
  const auto add_row = [&](const Row& row) {
    rows.push_back(row);
    return static_cast<int>(rows.size()) - 1;
  };
  const auto row_for = [&](Value value) {
    if (value.node->id >= first && row_of_node[value.node->id - first] >= 0) return row_of_node[value.node->id - first];
    if (const Tensor* constant = constant_for(value)) {
      const Term term = constant_term(*constant);
      return add_row({Row::constant, {static_cast<int64_t>(term.number), static_cast<int64_t>(term.dtype)}});
    }
    const auto [entry, is_new] = row_of_input.try_emplace(value);
    if (!is_new) return entry->second;
    spec.inputs.push_back(outer(value));
    return entry->second = add_row({Row::input, {std::ssize(spec.inputs) - 1}});
  };
  for (std::size_t k = 0; k < nodes_.size(); ++k) {
    prefetch_beyond(nodes_, k);
    Row row = {kinds_of_nodes_[k]};
    std::ranges::transform(nodes_[k]->inputs, row.operands.begin(), row_for);
    row_of_node[nodes_[k]->id - first] = add_row(row);
  }

  const auto kinds = std::make_shared<Body>(Body{make_unnamed_graph(), {}, {}});
  for (const Kind& kind : kinds_) {
    std::vector<Value> operands;
    for (const Value input : kind.sample->inputs) operands.push_back(add_argument(*kinds->graph, {input.type().dtype}));
    kinds->results.push_back({&copy_node(*kinds->graph, *kind.sample, operands)});
  }
  const Tensor tape = allocate_tensor(DType::int64, {std::ssize(rows), 4});
  std::ranges::copy(rows, reinterpret_cast<Row*>(bytes_of(tape)));
  std::vector<int64_t> result_rows;
  std::vector<DType> dtypes;
  for (NodeData* result : results) {
    result_rows.push_back(row_for({result}));
    dtypes.push_back(result->outputs[0].dtype);
  }
  spec.attrs = {{"tape", tape}, {"body", BodyPointer(kinds)}, {"results", result_rows}, {"Tout", dtypes}};
  graph.origin = nodes_.back()->origin;
  return create_node(graph, std::move(spec));
}

}  // namespace symgrad::detail
