#include "imported_models.hpp"

namespace symgrad::detail {
namespace {

[[noreturn]] void refuse_bypassed(Value value, std::string_view use) {
  fail("{} cannot {}, since the import merged it into other nodes. List it in ImportOptions::outputs to keep it apart",
       describe(*value.node), use);
}

}  // namespace

void require_feedable(const GraphData& graph, Value value) {
  if (graph.imported != nullptr && graph.imported->bypassed.contains(value.node)) refuse_bypassed(value, "be fed");
}

void require_gradient_path(const GraphData& graph, Value value) {
  if (graph.imported == nullptr) return;
  const auto found = graph.imported->bypassed.find(value.node);
  if (found != graph.imported->bypassed.end() && found->second) refuse_bypassed(value, "have a gradient");
}

}  // namespace symgrad::detail
