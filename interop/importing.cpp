#include "importing.hpp"

#include <mutex>
#include <set>

#include "../autodiff/graph/body.hpp"
#include "../autodiff/graph/imported_models.hpp"

namespace symgrad::detail {
namespace {

// Nothing outside the importer has seen the nodes from `first` on.
void remove_nodes(GraphData& graph, int first) {
  std::erase_if(graph.variables, [&](const VariableData& variable) { return variable.node->id >= first; });
  if (graph.run_counter != nullptr && graph.run_counter->id >= first) graph.run_counter = nullptr;
  for (; std::ssize(graph.nodes) > first; graph.nodes.pop_back()) graph.names.release(graph.nodes.back());
}

}  // namespace

Graph graph_for(const ImportOptions& options) {
  if (options.into) return *options.into;
  return options.inputs.empty() ? Graph() : options.inputs.begin()->second.graph();
}

Location location_of_file(std::string_view path) {
  static std::mutex mutex;
  static std::set<std::string, std::less<>> paths;
  const std::lock_guard lock(mutex);
  return {paths.emplace(path).first->c_str(), 0};
}

void build_or_roll_back(const Graph& graph, const std::function<void()>& build) {
  GraphData& data = Handles::graph(graph);
  const auto first_node = static_cast<int>(data.nodes.size());
  const std::int64_t random_streams = data.random_streams;
  const std::shared_ptr<ImportedModels> imported = data.imported;
  try {
    build();
  } catch (...) {
    remove_nodes(data, first_node);
    data.random_streams = random_streams;
    data.imported = imported;
    throw;
  }
}

Shape placeholder_shape(const std::optional<Shape>& stated, const std::optional<Shape>& given) {
  if (!stated && !given)
    throw InvalidArgument("its rank is unknown; give it in ImportOptions::shapes or, to the command, by a feed");
  if (!stated || !given) return stated ? *stated : *given;
  if (!may_be_equal(*stated, *given)) {
    throw InvalidArgument(fmt::format("its shape is {}, but it is given {}", to_string(*stated), to_string(*given)));
  }
  Dims extents = stated->dims();
  for (int axis = 0; axis < extents.size(); ++axis) extents[axis] = std::max(extents[axis], (*given)[axis]);
  return Shape::of(extents);
}

void NodeBudget::spend(std::int64_t nodes) {
  spare_ -= nodes;
  if (spare_ >= 0) return;
  throw ResourceExhausted(fmt::format("the calls of functions may build {} nodes, and {} more for each that they hold",
                                      least_nodes, calls_per_function));
}

void Unsupported::add(const std::string& what, const std::string& user) {
  ++users_.try_emplace(what, Users{user}).first->second.more;
}

void Unsupported::refuse(std::string_view kinds, const ImportOptions& options, Location file) const {
  if (users_.empty()) return;
  std::string message = fmt::format("the graph needs {} that symgrad does not support:", kinds);
  for (const auto& [what, users] : users_) {
    message += fmt::format("\n  {}, in {}", what, users.first);
    if (users.more > 0) message += fmt::format(" and {} more", users.more);
  }
  if (options.outputs.empty())
    message += "\nIf you do not need these nodes, list those you do in ImportOptions::outputs";
  throw NotFound(located(file, message));
}

}  // namespace symgrad::detail
