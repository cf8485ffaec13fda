// A lowering builds an op from ONNX nodes, and from other ops of ours, which are lowered in turn. An op that has none
// is written as its expansion. Each node that a lowering makes has dtypes for which ONNX Runtime has a CPU kernel.
#pragma once

#include "../onnx_op.hpp"

namespace symgrad::detail::onnx_export {

using Numbers = std::vector<std::int64_t>;

/// The node that is lowered.
struct Call {
  explicit Call(const Node& node);

  /// An ONNX node with the type of `out`.
  Output onnx(std::string_view type, const Outputs& inputs, const Attrs& attributes = {}) const;
  /// The same, on the node's own inputs.
  Output onnx(std::string_view type) const;
  /// The first result of the op's expansion.
  Output expanded() const;
  /// The op with its inputs of uint8 or bool as int32, and its results converted back.
  Outputs on_int32() const;
  /// The axis that a constant input names, made non-negative for that rank.
  int axis(int input, int rank) const;
  /// A constant of int64.
  Output ints(const Numbers& numbers) const;

  Node node;
  Outputs in;
  Output out;  // Output 0. Only its type may be used.
};

/// Builds one op from ONNX nodes. Returns no outputs, or an empty Output, for a node that it cannot express.
class Lowering {
 public:
  Lowering(Output (*one)(const Call&)) : one_(one) {}
  Lowering(Outputs (*several)(const Call&)) : several_(several) {}
  /// For an op that is ONNX's op of that name.
  Lowering(const char* type) : type_(type) {}
  Outputs operator()(const Call& c) const;

 private:
  Output (*one_)(const Call&) = nullptr;
  Outputs (*several_)(const Call&) = nullptr;
  const char* type_ = nullptr;
};

struct NamedLowering {
  std::string_view op;
  Lowering lowering;
};

/// Null for an op that has none.
const Lowering* find_lowering(std::string_view op);

// Each file of this folder has a table, which `find_lowering` lists.
std::span<const NamedLowering> arithmetic_lowerings();
std::span<const NamedLowering> array_lowerings();
std::span<const NamedLowering> control_lowerings();
std::span<const NamedLowering> function_lowerings();
std::span<const NamedLowering> indexing_lowerings();
std::span<const NamedLowering> matrix_lowerings();
std::span<const NamedLowering> network_lowerings();
std::span<const NamedLowering> random_lowerings();
std::span<const NamedLowering> reduction_lowerings();
std::span<const NamedLowering> segment_lowerings();
std::span<const NamedLowering> sparse_tensor_lowerings();
std::span<const NamedLowering> window_lowerings();

Output as_int64(const Output& x);
int rank_of(const Output& x);
/// True for uint8 and bool, which many of ONNX Runtime's kernels lack.
bool is_narrow(const Output& x);
/// An element of an integer scalar or vector, if it is known before the run.
std::optional<std::int64_t> known_element(const Output& x, int index = 0);
/// Zeros of that shape, with the dtype of `like`.
Output zeros_of(const Output& like, const std::vector<Input>& shape);
/// `x`, behind a one-input Sum if it is float64. That keeps ONNX Runtime from fusing a transpose into a product, or a
/// sigmoid into a SiLU, since it has the fused kernels only in float32.
Output kept_from_fusion(const Output& x);
/// The matrices `x`, broadcast against the batch of those of `other`.
Output with_batch_of(const Output& x, const Output& other);

/// Scatters `updates` into `base` along `axis`, at `places`, which are broadcast to the updates. `reduction`, such as
/// "add", combines them with the old values. With "none", the last update wins.
Output scatter_elements(const Output& base, const Output& places, const Output& updates, int axis,
                        const char* reduction);
/// The same for whole rows: `rows` has the first axes of `updates`.
Output scatter_rows(const Output& base, const Output& rows, const Output& updates, const char* reduction);
/// Gathers along the last axis of `x`, with separate indices for each row, as GatherElements does.
Output gather_in_lines(const Output& x, const Output& places);

}  // namespace symgrad::detail::onnx_export
