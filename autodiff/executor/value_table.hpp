#pragma once

#include <vector>

#include "../compiler/plan.hpp"

namespace symgrad::detail {

inline std::int64_t bytes_in(const Layout& layout) { return byte_size(layout.dtype, layout.shape); }

/// The plain extents, strides and addresses that the values of a plan have in one executable.
class ValueTable {
 public:
  struct Entry {
    Layout layout;
    /// The value whose memory it shares, or -1. A view that must be copied has none, but keeps the next two.
    int alias_of = -1;
    std::int64_t view_offset = 0;  // In bytes.
    Dims view_strides;
    Address address;
    int block = -1;  // While its segment is being bound: the block to which `address` is relative.
  };

  /// Bases are numbered: transient memory, each segment's lasting memory, arguments, results, constants.
  static constexpr int transient_base = 0;
  static int lasting_base(int segment) { return 1 + segment; }
  int argument_base(int argument) const { return first_argument_base_ + argument; }
  int result_base(int result) const { return first_result_base_ + result; }

  explicit ValueTable(const Plan& plan);

  Entry& operator[](int value) { return entries_[value]; }
  Entry& operator[](Value value) { return entries_[plan_.numbers(value)]; }
  std::vector<std::byte*>& bases() { return bases_; }

  /// Returns true if the shape, or values that shapes depend on, differ from last time.
  bool set_argument(int argument, const std::byte* data, const Shape& shape);

  /// Runs the node's shape rule, and gives its outputs row-major layouts.
  void infer(const NodeData& node);
  /// Appends all that a dynamic node's shapes and kernel take from computed values.
  void append_fingerprint(const NodeData& node, std::vector<std::int64_t>& fingerprint);
  /// Makes the outputs of a view or a write aliases of its inputs, where their readers allow that.
  void lay_out(const NodeData& node);

  /// The node's inputs as its shape rule sees them. Valid until the next call.
  std::span<const Operand> operands(const NodeData& node);

 private:
  void lay_out_view(const NodeData& node);

  const Plan& plan_;
  int first_argument_base_;
  int first_result_base_;
  std::vector<ValueType> types_;
  std::vector<Entry> entries_;
  std::vector<std::byte*> bases_;
  std::vector<Operand> operands_;
};

}  // namespace symgrad::detail
