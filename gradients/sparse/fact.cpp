#include "fact.hpp"

#include <algorithm>

namespace symgrad::detail::sparsity {

Fact::Fact(Tensor constant) : type_{constant.dtype(), to_extents(constant.shape())}, constant_(std::move(constant)) {}

const SetGrid& Fact::grid() const {
  if (grid_) return *grid_;
  if (!constant_) return grid_.emplace(grid_dims(type_.shape));
  std::vector<Set> sets(constant_->size());
  with_element(type_.dtype, [&]<class T>(T) {
    const auto set_of = [](T element) {
      if (is_index(dtype_of<T>)) return known_index(static_cast<std::int64_t>(element));
      return element == T() ? always_zero : independent;
    };
    std::ranges::transform(constant_->values<T>(), sets.begin(), set_of);
  });
  return grid_.emplace(grid_dims(type_.shape), sets);
}

bool Fact::is_same(const Fact& other) const {
  if (this == &other) return true;
  if (constant_ || other.constant_) return constant_ && other.constant_ && same_bits(*constant_, *other.constant_);
  return to_shape(type_.shape) == to_shape(other.type_.shape) && grid().is_same(other.grid());
}

bool type_holds_elements(const ValueType& type) {
  return is_index(type.dtype) && product(type.shape) == std::ssize(type.values) &&
         std::ranges::all_of(type.shape, &Extent::is_known) && std::ranges::all_of(type.values, &Extent::is_known);
}

FactPointer fact_of_type(const ValueType& type) {
  if (!type_holds_elements(type)) return make_fact(type);
  const Tensor tensor = allocate_tensor(type.dtype, to_shape(type.shape));
  with_index(type.dtype, [&]<class T>(T) {
    std::ranges::transform(type.values, elements_of<T>(tensor),
                           [](Extent each) { return static_cast<T>(each.value()); });
  });
  return make_fact(tensor);
}

FactPointer fact_with(const ValueType& type, const SetGrid& grid, IndexSets& sets) {
  const bool has_grid = is_float(type.dtype) || (is_index(type.dtype) && !type_holds_elements(type));
  return has_grid ? make_fact(type, grid.spread(grid_dims(type.shape), sets)) : fact_of_type(type);
}

FactPointer either_of(const ValueType& type, const FactPointer& a, const FactPointer& b, IndexSets& sets) {
  if (a->is_same(*b)) return a;
  const Dims dims = grid_dims(type.shape);
  return fact_with({type.dtype, type.shape}, a->grid().spread(dims, sets).joined(b->grid().spread(dims, sets), sets),
                   sets);
}

}  // namespace symgrad::detail::sparsity
