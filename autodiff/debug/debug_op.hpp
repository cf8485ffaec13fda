// DebugIdentity, DebugNanCount and DebugNumericSummary.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "../tensor/tensor.hpp"

namespace symgrad::detail {

/// A tensor that may be uninitialized, as a variable is before its first write.
struct MaybeTensor {
  DType dtype;
  Shape shape;
  std::optional<Tensor> value;
};

class DebugOp {
 public:
  /// The indices into the result of DebugNumericSummary. The extents follow.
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

  /// Parses "Name" or "Name(key=value;key=value)" for the tensor `tensor_name`. Throws FailedPrecondition. With
  /// `tolerant`, an unknown op or an unsupported dtype gives none instead, and a bad attr is ignored.
  static std::optional<DebugOp> parse(std::string_view text, std::string_view tensor_name, DType dtype, bool tolerant);

  const std::string& name() const { return name_; }
  /// Returns none if `mute_if_healthy` suppresses the result. The result may borrow from the input.
  std::optional<MaybeTensor> apply(const MaybeTensor& input) const;

 private:
  /// Returns an error message, or an empty string on success.
  std::string set_attr(const std::string& key, const std::string& value);
  std::optional<MaybeTensor> summarize(const MaybeTensor& input) const;

  std::string name_;
  float lower_bound_ = -std::numeric_limits<float>::infinity();
  float upper_bound_ = std::numeric_limits<float>::infinity();
  bool mute_if_healthy_ = false;
};

}  // namespace symgrad::detail
