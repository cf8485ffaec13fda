// DebugIdentity, DebugNanCount and DebugNumericSummary.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "../tensor/tensor.hpp"

namespace symgrad::detail {

/// A tensor that may have no elements yet, as a variable before its first write.
struct MaybeTensor {
  DType dtype;
  Shape shape;
  std::optional<Tensor> value;
};

class DebugOp {
 public:
  /// The places in the result of DebugNumericSummary. The extents follow.
  enum Summary {
    initialized,
    count,
    nans,
    too_low,
    negative,
    zero,
    positive,
    too_high,
    minimum,
    maximum,
    mean,
    variance,
    dtype,
    rank,
    first_extent
  };

  /// From "Name" or "Name(key=value;key=value)", for the tensor `tensor_name`. Throws FailedPrecondition. If it is
  /// `tolerant`, an op that cannot serve gives none, and an attr that it cannot use is passed over.
  static std::optional<DebugOp> parse(std::string_view text, std::string_view tensor_name, DType dtype, bool tolerant);

  const std::string& name() const { return name_; }
  /// None if it is muted. The result may borrow from the input.
  std::optional<MaybeTensor> apply(const MaybeTensor& input) const;

 private:
  /// Returns what is wrong, if anything is.
  std::string set_attr(const std::string& key, const std::string& value);
  std::optional<MaybeTensor> summarize(const MaybeTensor& input) const;

  std::string name_;
  float lower_bound_ = -std::numeric_limits<float>::infinity();
  float upper_bound_ = std::numeric_limits<float>::infinity();
  bool mute_if_healthy_ = false;
};

}  // namespace symgrad::detail
