// The names under which people flatten the `state_dict()` of PyTorch's Adam.
#pragma once

#include <array>
#include <map>
#include <string_view>

#include "../../autodiff/io/tensors/stored_tensor.hpp"

namespace symgrad::detail {

/// PyTorch's names. Of two that begin or end alike, the longer comes first.
inline constexpr std::array<std::string_view, 4> adam_fields = {"max_exp_avg_sq", "exp_avg_sq", "exp_avg", "step"};

/// The tensors of a file, by their parameter and field. A field stands last or first, with any one separator.
class AdamKeys {
 public:
  explicit AdamKeys(const std::vector<StoredTensor>& entries);

  /// Returns the tensor, or null. `parameter` may omit a prefix that ends in the component "state". Throws
  /// InvalidArgument if several tensors match.
  const StoredTensor* find(const std::string& parameter, std::string_view field) const;

 private:
  using Entries = std::multimap<std::pair<std::string, std::string_view>, const StoredTensor*>;

  Entries by_whole_name_, by_name_in_state_;
};

}  // namespace symgrad::detail
