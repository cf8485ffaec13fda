#pragma once

#include <initializer_list>
#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "../graph/output.hpp"
#include "../tensor/literal.hpp"

namespace symgrad {

namespace detail {

struct NodeData;
struct ValueType;

/// An argument that has been checked against its target.
struct FedValue {
  const std::byte* data = nullptr;
  Shape shape;
  alignas(8) std::byte number[8] = {};   // Where `data` points for a C++ number.
  std::shared_ptr<std::byte> list = {};  // Where `data` points for a list of numbers.
};

}  // namespace detail

/// A value to feed. It borrows an lvalue and takes over a temporary, so a stored Feed cannot dangle by accident.
class Argument {
 public:
  /// It must have the target's dtype, and a shape that fits.
  Argument(const Tensor& tensor) : tensor_(tensor) {}

  /// Takes the target's dtype, if it fits.
  template <Number T>
  Argument(T number) : kind_(Kind::number), number_(number) {}

  /// Flat elements take the target's shape. One unknown extent is worked out from their number.
  template <std::ranges::sized_range Range>
    requires(Element<std::ranges::range_value_t<Range>> && !TensorLike<Range>)
  Argument(Range&& flat) : kind_(Kind::flat) {
    using T = std::ranges::range_value_t<Range>;
    constexpr bool is_lent = std::ranges::borrowed_range<Range>;
    if constexpr (std::ranges::contiguous_range<Range> && is_lent) {
      tensor_ = Tensor::borrow<T>(std::ranges::data(flat), {std::ranges::size(flat)});
    } else if constexpr (std::ranges::contiguous_range<Range> && std::move_constructible<Range>) {
      const auto& kept = keep(std::forward<Range>(flat));
      tensor_ = Tensor::borrow<T>(std::ranges::data(kept), {std::ranges::size(kept)});
    } else {
      tensor_ = detail::allocate_tensor(dtype_of<T>, {std::ranges::size(flat)});
      std::ranges::copy(flat, detail::elements_of<T>(tensor_));
    }
  }
  /// Numbers in braces take the target's shape as flat elements do, and its dtype if they fit.
  template <Number T>
  Argument(std::initializer_list<T> numbers) : kind_(Kind::list), list_(numbers.begin(), numbers.end()) {}

  /// A container for which `AsTensor` is specialised keeps its own shape.
  template <TensorLike T>
  Argument(T&& array) {
    using Converter = AsTensor<std::remove_cvref_t<T>>;
    if constexpr (std::is_lvalue_reference_v<T>) {
      tensor_ = Converter::convert(array);
    } else {
      tensor_ = Converter::convert(keep(std::forward<T>(array)));
    }
  }

  /// \private
  /// Checks the value against output `slot` of `target`. Throws InvalidArgument.
  void match(const detail::NodeData& target, int slot, detail::FedValue& fed) const;
  /// Checks the value against `count` rows of a variable.
  void match_rows(const detail::NodeData& variable, std::int64_t count, detail::FedValue& fed) const;
  /// \private
  /// The value as a tensor that owns its elements, once `match` has given `fed`.
  Tensor owned(DType dtype, const detail::FedValue& fed) const;

 private:
  enum class Kind { shaped, flat, number, list };

  // Calls `refuse`, which throws, with a description of the value if that does not fit.
  template <class Refuse>
  void match_type(const detail::ValueType& type, detail::FedValue& fed, const Refuse& refuse) const;

  template <class T>
  const auto& keep(T&& temporary) {
    auto kept = std::make_shared<std::remove_cvref_t<T>>(std::forward<T>(temporary));
    owner_ = kept;
    return *kept;
  }

  Kind kind_ = Kind::shaped;
  Tensor tensor_;
  detail::Literal number_;
  std::vector<detail::Literal> list_;
  std::shared_ptr<const void> owner_;
};

/// A value for a placeholder, or for any other value of the graph, whose producer then does not run.
struct Feed {
  /// What gets the value.
  Output target;
  /// For this run only.
  Argument value;
};

}  // namespace symgrad
