#include "imported_models.hpp"

namespace symgrad::detail {

void refuse_bypassed(const GraphData& graph, Value value, std::string_view use) {
  if (graph.imported == nullptr || !graph.imported->bypassed.contains(value.node)) return;
  fail("{} cannot {}, since the import merged it into a larger op. List it in ImportOptions::outputs to keep it apart",
       describe(*value.node), use);
}

}  // namespace symgrad::detail
