#include "stage_writes.hpp"

#include <unordered_set>

#include "../graph/add_node.hpp"
#include "../graph/forms.hpp"
#include "copy_ops.hpp"
#include "rewriter.hpp"

namespace symgrad::detail {
namespace {

using ValueSet = std::unordered_set<Value, ValueHash>;

// For each node, whether some output is needed before the commit.
std::vector<bool> find_read_early(const Program& program, const std::vector<NodeData*>& nodes) {
  std::vector<bool> early(program.graph->nodes.size());
  for (const Value result : program.results) early[result.node->id] = true;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const int in_place = early[(*node)->id] ? 0 : (*node)->written_variables();
    for (int i = in_place; i < (*node)->input_count(); ++i) early[(*node)->inputs[i].node->id] = true;
  }
  return early;
}

class Stager {
 public:
  explicit Stager(const Program& program)
      : program_(program), rewriter_(program), is_staged_(find_read_early(program, rewriter_.nodes())) {
    for (const Program::Commit& commit : program.commits) written_.insert(program.arguments[commit.argument]);
  }

  Program run() {
    for (NodeData* node : rewriter_.nodes()) {
      if (node->written_variables() == 0) {
        rewriter_.keep(*node);
      } else {
        rewrite_write(*node);
      }
    }
    std::vector<Value> commits;
    for (const Program::Commit& commit : program_.commits) commits.push_back(in_variable(commit.value));
    Program staged = rewriter_.finish();
    for (std::size_t i = 0; i < commits.size(); ++i) staged.commits[i].value = commits[i];
    return staged;
  }

 private:
  Value add(const OpDef& op, std::vector<Value> inputs) {
    rewriter_.target().origin = inputs.back().node->origin;
    return add_node(rewriter_.target(), {&op, std::move(inputs)})[0];
  }

  // The result of a write in a chain, after it has been assigned to the variable's own memory.
  Value in_variable(Value link) {
    if (link.node->written_variables() == 0 || !is_staged_[link.node->id]) return rewriter_[link];
    return add(assign_op(), {rewriter_[root_of(link)], rewriter_[link]});
  }

  bool is_in_written_variable(Value value) const {
    const Value owner = before_views(value);
    return written_.contains(owner) || has_early_form(*owner.node);
  }

  // `overwrite` may then let it work in the variable's memory.
  bool has_early_form(const NodeData& node) const {
    return node.op->engine->writes.early_form != nullptr && is_staged_[node.id];
  }

  void rewrite_write(NodeData& node) {
    std::vector<Value> inputs = rewriter_.inputs_of(node);
    if (has_early_form(node)) {
      rewriter_.target().origin = node.origin;
      NodeSpec early = {.op = node.op->engine->writes.early_form, .inputs = std::move(inputs), .attrs = node.attrs};
      return rewriter_.replace(node, add_node(rewriter_.target(), std::move(early)));
    }
    const bool reads_old = node.op->engine->writes.kind == Writes::Kind::update;
    for (int i = 0; i < node.input_count(); ++i) {
      const bool is_variable = i < node.written_variables();
      if (is_staged_[node.id]) {
        if (is_variable) inputs[i] = add(reads_old ? copy_op() : blank_op(), {inputs[i]});
      } else if (is_variable) {
        inputs[i] = in_variable(node.inputs[i]);
      } else if (is_in_written_variable(node.inputs[i])) {
        inputs[i] = add(copy_op(), {inputs[i]});
      }
    }
    rewriter_.replace(node, clone_node(rewriter_.target(), node, std::move(inputs)));
  }

  const Program& program_;
  Rewriter rewriter_;
  std::vector<bool> is_staged_;
  ValueSet written_;
};

}  // namespace

Value root_of(Value value) {
  while (value.node->op->engine->view || value.node->written_variables() > 0) {
    value = value.node->inputs[value.node->op->engine->view ? 0 : value.slot];
  }
  return value;
}

Program stage_writes(const Program& program) {
  Program staged = Stager(program).run();
  ValueSet taken;
  // A value can be made in the memory of its reshape if the extents of both are known by then.
  const bool has_early_extents =
      std::ranges::none_of(staged.graph->nodes, [](const NodeData& node) { return node.dependence.is_dynamic; });
  for (Value& result : staged.results) {
    const Value made = has_early_extents ? before_reshapes(result) : result;
    if (!made.node->inputs.empty() && root_of(made) == made && taken.insert(made).second) continue;
    staged.graph->origin = result.node->origin;
    result = add_node(*staged.graph, {&copy_op(), {result}})[0];
  }
  return staged;
}

}  // namespace symgrad::detail
