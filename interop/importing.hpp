// What the importers of all formats share.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "import_options.hpp"

namespace symgrad::detail {

/// The graph that an import with these options builds into.
Graph graph_for(const ImportOptions& options);

/// A Location for the file. Nodes keep it for their error messages, so its text lives as long as the process.
Location location_of_file(std::string_view path);

/// Calls `build`. If that throws, `graph` is as it was.
void build_or_roll_back(const Graph& graph, const std::function<void()>& build);

/// The shape of a placeholder: what its file states, made more exact by what the user has given.
Shape placeholder_shape(const std::optional<Shape>& stated, const std::optional<Shape>& given);

/// Limits the nodes that inlining a file's functions may build. A few that call each other can describe a huge graph.
class NodeBudget {
 public:
  /// Raises the limit for a function of that many nodes.
  void allow_for(std::int64_t nodes) { spare_ += calls_per_function * nodes; }
  /// Throws ResourceExhausted if the limit would be passed.
  void spend(std::int64_t nodes);

 private:
  static constexpr std::int64_t least_nodes = 100'000;
  static constexpr std::int64_t calls_per_function = 16;
  std::int64_t spare_ = least_nodes;
};

/// Collects what a file needs and symgrad lacks, so that one message can list it all.
class Unsupported {
 public:
  /// Records that `user`, such as `node "a"`, needs the unsupported `what`.
  void add(const std::string& what, const std::string& user);
  /// Throws NotFound if anything was recorded. `kinds`, such as "ops", goes into the message.
  void refuse(std::string_view kinds, const ImportOptions& options, Location file) const;

 private:
  struct Users {
    std::string first;
    std::int64_t more = -1;
  };
  std::map<std::string, Users> users_;
};

}  // namespace symgrad::detail
