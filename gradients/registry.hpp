#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gradient.hpp"

namespace symgrad {

class GradientRegistry;

namespace detail {
class RulesInUse;
}

/// What a gradient rule gets: a node, and the gradients that flow into its outputs.
///
/// The driver adds up fan-out, and sums an elementwise op's gradients back to each input's shape, so a rule does
/// neither.
class GradientContext {
 public:
  /// \private
  GradientContext(Node node, std::vector<std::optional<Gradient>> incoming, std::vector<bool> needs,
                  const GradientRegistry& registry);

  /// The forward node.
  Node node() const { return node_; }
  ///@{
  /// An input or an output of the forward node.
  Output input(int i) const;
  Output output(int i) const;
  ///@}
  ///@{
  /// How many that node has.
  int inputs() const { return static_cast<int>(needs_.size()); }
  int outputs() const { return static_cast<int>(incoming_.size()); }
  ///@}

  /// The gradient of output `i`, dense; zeros if nothing flows into it.
  Output grad(int i) const;
  /// The same as it came, which may be sparse; none if nothing flows into it.
  const std::optional<Gradient>& incoming(int i) const;

  /// Whether anything wants the gradient of input `i`.
  bool needs(int i) const;
  /// Gives input `i` its gradient. An input that gets none has a gradient of zero.
  void set(int i, const Gradient& gradient);
  /// \private
  const std::vector<std::optional<Gradient>>& results() const { return results_; }

  /// The registry in use, for a rule that differentiates a body.
  const GradientRegistry& registry() const { return *registry_; }
  /// \private
  /// Calls `rule` on this context, as its registry asks. A rule must not be called in any other way.
  void call_rule(const std::function<void(GradientContext&)>& rule);

 private:
  void check_index(int i, int count, const char* what) const;

  Node node_;
  std::vector<std::optional<Gradient>> incoming_;
  std::vector<bool> needs_;
  std::vector<std::optional<Gradient>> results_;
  const GradientRegistry* registry_;
};

/// A gradient rule: it builds the gradients of a node's inputs, and gives them to `GradientContext::set`.
using GradientFunction = std::function<void(GradientContext&)>;

/// The gradient rule of each op type. Differentiating through an op that has no entry is an error.
class GradientRegistry {
 public:
  /// It is an error if the op has an entry. The entries of the library's ops that came after its first release do not
  /// count: the new rule then serves your own op of that name, and the library's op keeps its own.
  void add(std::string_view op_type, GradientFunction rule, Location = Location::here());
  /// Sets the rule, whether or not the op has an entry.
  void replace(std::string_view op_type, GradientFunction rule, Location = Location::here());
  /// Records that no gradient flows through the op. It is an error if the op has an entry.
  void add_non_differentiable(std::string_view op_type, Location = Location::here());

  /// Sorted.
  std::vector<std::string> differentiable_ops() const;
  /// \private
  /// Null if the op has no entry, and an empty function if it is not differentiable.
  const GradientFunction* find(std::string_view op_type) const;
  /// \private
  /// The same, but it tells the library's op from a user's of that name, which may also carry a rule.
  const GradientFunction* rule_for(const OpDef& op) const;
  /// \private
  /// Marks all entries as the library's.
  void mark_as_standard() { standard_rules_.merge(rules_); }

 private:
  friend class GradientContext;
  friend class detail::RulesInUse;
  void add_entry(std::string_view op_type, GradientFunction rule, Location location);
  std::map<std::string, GradientFunction, std::less<>> standard_rules_;
  std::map<std::string, GradientFunction, std::less<>> rules_;
  bool keeps_zeros_ = true;
};

/// A copy of the registry of all the library's ops, to extend or override.
GradientRegistry standard_gradients();

/// The rule for an op whose OpDef has `expand`: it differentiates the expansion.
void gradient_of_expansion(GradientContext& c);

}  // namespace symgrad
