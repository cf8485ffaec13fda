#pragma once

#include <optional>

#include "../../autodiff/tensor/tensor.hpp"
#include "set_grid.hpp"

namespace symgrad::detail::sparsity {

/// What holds for a value in every run: its type, its elements if they are constant, and what each depends on.
class Fact {
 public:
  /// A value that is unknown, but independent of x.
  explicit Fact(ValueType type) : type_(std::move(type)) {}
  /// `grid` has the `grid_dims` of the type.
  Fact(ValueType type, SetGrid grid) : type_(std::move(type)), grid_(std::move(grid)) {}
  explicit Fact(Tensor constant);

  const ValueType& type() const { return type_; }
  bool has_known_shape() const { return to_shape(type_.shape).is_known(); }
  /// Null unless the value is constant.
  const Tensor* constant() const { return constant_ ? &*constant_ : nullptr; }
  const SetGrid& grid() const;

  /// True only if the two facts are equal. It may miss that they are.
  bool is_same(const Fact& other) const;

 private:
  ValueType type_;
  std::optional<Tensor> constant_;
  mutable std::optional<SetGrid> grid_;  // Made when it is first needed.
};

using FactPointer = std::shared_ptr<const Fact>;
using Facts = std::vector<FactPointer>;

template <class... Arguments>
FactPointer make_fact(Arguments&&... arguments) {
  return std::make_shared<const Fact>(std::forward<Arguments>(arguments)...);
}

/// True if the type holds the value of every element, as that of a static shape does.
bool type_holds_elements(const ValueType& type);

/// The fact about an independent value of that type, which is a constant if the type tells its elements.
FactPointer fact_of_type(const ValueType& type);

/// The fact about a value of that type whose sets are those of `grid`, spread to its extents.
FactPointer fact_with(const ValueType& type, const SetGrid& grid, IndexSets& sets);

/// The fact about a value of that type that is one of two.
FactPointer either_of(const ValueType& type, const FactPointer& a, const FactPointer& b, IndexSets& sets);

}  // namespace symgrad::detail::sparsity
