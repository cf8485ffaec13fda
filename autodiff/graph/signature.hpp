#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "../tensor/dtype.hpp"

namespace symgrad {

/// An op's inputs and outputs, under TensorFlow's names, and the dtypes that they may have:
///
///     "values: N*T, axis: Tidx -> output: T; Tidx: index"
///
/// An argument is `name: type`. The type is a dtype; or a variable, which all its arguments share; or `N*type` for N
/// values; or `list(variable)` for any values. An output's variable or count that no input settles is the attr of that
/// name. After a semicolon, a variable is narrowed to `float`, `index` (int32 and int64), `integer`, `signed`, `number`
/// or dtypes, joined by `|`.
class Signature {
 public:
  /// \private
  struct Argument {
    using DTypes = std::bitset<detail::dtype_count>;  // By `dtype_index`.

    std::string name;
    std::string variable;  // Empty if the dtype is fixed.
    std::string count;     // The N of `N*type`, or empty.
    bool is_list = false;
    DTypes allowed;

    bool is_repeated() const { return is_list || !count.empty(); }
    bool allows(DType dtype) const { return allowed[detail::dtype_index(dtype)]; }
    /// The allowed dtypes, in the order of DType.
    std::vector<DType> dtypes() const;
  };

  /// \private
  Signature() = default;
  /// Throws InvalidArgument if the text is malformed.
  Signature(const char* text);

  /// \private
  const std::vector<Argument>& inputs() const { return inputs_; }
  /// \private
  const std::vector<Argument>& outputs() const { return outputs_; }

  /// \private
  /// How many values each repeated input has in a node with `total` inputs; none if no such node is possible.
  std::optional<int> repeats(int total) const;
  /// \private
  /// The argument to which input `index` of such a node belongs.
  const Argument& input_at(int index, int total) const;

 private:
  std::vector<Argument> inputs_;
  std::vector<Argument> outputs_;
  int repeated_inputs_ = 0;
};

}  // namespace symgrad
