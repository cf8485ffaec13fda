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
/// The backward pass adds up the gradients of a value's several uses, and sums an elementwise op's gradients over the
/// axes that were broadcast, so a rule does neither.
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
  /// The number of inputs or outputs of the forward node.
  int inputs() const { return static_cast<int>(needs_.size()); }
  int outputs() const { return static_cast<int>(incoming_.size()); }
  ///@}

  /// The gradient of output `i`, dense; zeros if nothing flows into it.
  Output grad(int i) const;
  /// The gradient of output `i` as it arrived, which may be sparse; none if nothing flows into it.
  const std::optional<Gradient>& incoming(int i) const;

  /// True if the gradient of input `i` is needed.
  bool needs(int i) const;
  /// Gives input `i` its gradient. An input that gets none has a gradient of zero.
  void set(int i, const Gradient& gradient);
  /// \private
  const std::vector<std::optional<Gradient>>& results() const { return results_; }

  /// The registry in use, for a rule that differentiates a body.
  const GradientRegistry& registry() const { return *registry_; }
  /// \private
  /// Calls `rule` on this context, in float32 for a 16-bit node, and without zero guards if the registry says so. A
  /// rule must not be called in any other way.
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
  /// Adds the rule for an op type. It is an error if that has an entry, unless the entry is for an op that the library
  /// gained after its first release: the new rule then serves your own op of that name, and the library's op keeps its
  /// own.
  void add(std::string_view op_type, GradientFunction rule, Location = Location::here());
  /// Sets the rule, whether or not the op has an entry.
  void replace(std::string_view op_type, GradientFunction rule, Location = Location::here());
  /// Records that no gradient flows through the op. It is an error if the op has an entry.
  void add_non_differentiable(std::string_view op_type, Location = Location::here());

  /// Returns the op types that have a rule, sorted.
  std::vector<std::string> differentiable_ops() const;
  /// \private
  /// Finds a rule by name: null if the op has no entry, and an empty function if it is not differentiable.
  const GradientFunction* find(std::string_view op_type) const;
  /// \private
  /// As `find`, but it tells the library's op from a user's op of the same name, and also looks at `OpDef::gradient`.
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

/// Returns a copy of the registry of all the library's ops, to extend or override.
GradientRegistry standard_gradients();

/// Differentiates the node's expansion. It is the rule for any op whose OpDef has `expand`.
void gradient_of_expansion(GradientContext& c);

}  // namespace symgrad
