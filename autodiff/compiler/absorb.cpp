#include "absorb.hpp"

#include "rewriter.hpp"

namespace symgrad::detail {
namespace {

std::vector<int> count_readers(const Program& program, const Rewriter& rewriter) {
  std::vector<int> readers(rewriter.numbers().count());
  const auto count = [&](Value value) { ++readers[rewriter.numbers()(value)]; };
  std::ranges::for_each(program.results, count);
  std::ranges::for_each(program.kept, count);
  for (const NodeData* node : rewriter.nodes()) std::ranges::for_each(node->inputs, count);
  return readers;
}

}  // namespace

Program absorb(const Program& program) {
  Rewriter rewriter(program);
  const std::vector<int> readers = count_readers(program, rewriter);
  for (NodeData* node : rewriter.nodes()) {
    rewriter.keep(*node);
    for (int i = 0; node->op->engine->absorb && i < node->input_count(); ++i) {
      if (readers[rewriter.numbers()(node->inputs[i])] > 1) continue;
      rewriter.target().origin = node->origin;
      const std::optional<Outputs> outputs =
          node->op->engine->absorb(Handles::wrap(rewriter.target(), *rewriter[{node}].node), i);
      if (!outputs) continue;
      for (int slot = 0; slot < node->output_count(); ++slot)
        rewriter.replace({node, slot}, Handles::value((*outputs)[slot]));
      break;
    }
  }
  return rewriter.finish();
}

}  // namespace symgrad::detail
