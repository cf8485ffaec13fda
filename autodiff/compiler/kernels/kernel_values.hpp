#pragma once

#include "../../cpu/costs.hpp"
#include "nest.hpp"

namespace symgrad::detail {

/// The tensors of a serial kernel while it is built. A small one is a list of scalars, and a large one is in memory.
/// Each gets the other form too when a reader asks for it.
///
/// A value must not be used both inside a loop and after it. Give the loop a `capture` of it.
class KernelValues {
 public:
  using Id = int;
  using Starts = InlineVector<Ref, max_internal_rank>;
  struct Array {
    Ref address = loops::none;
    Dims strides = {};
  };

  /// The kernel's argument 0 is its local memory, and the next `operands` are the caller's. If `is_static`, no later
  /// kernel will differ from this one only in its sizes.
  KernelValues(int operands, bool is_static);

  /// A size or an offset. Large ones that may change are arguments, so that new extents find their code made.
  Ref number(std::int64_t value);
  Ref argument_for(Word value);
  /// Memory that lasts while the kernel runs. Returns its offset.
  std::int64_t reserve(std::int64_t bytes);
  Ref local(std::int64_t offset) { return code.add(code.argument(0), number(offset)); }
  Array new_array(DType dtype, const Shape& shape);

  Id scalar(DType dtype, Ref value);
  Id from_scalars(DType dtype, const Shape& shape, std::span<const Ref> elements);
  Id in_memory(DType dtype, const Shape& shape, const Array& array);
  Id constant(const Tensor& tensor);
  /// A value that `write` will fill: scalars if it is small, and otherwise `memory` or, without that, a new array.
  Id blank(DType dtype, const Shape& shape, const Array& memory);
  /// The same value, for use inside a loop that is about to begin.
  Id capture(Id value);

  DType dtype(Id value) const { return entries_[value].dtype; }
  Shape shape(Id value) const { return layouts_[entries_[value].layout].shape; }
  std::int64_t count(Id value) const { return layouts_[entries_[value].layout].count; }
  bool is_small(Id value) const { return is_small_count(count(value)); }
  bool is_small_count(std::int64_t elements) const { return is_in_lanes || elements <= costs::most_small_elements; }
  /// True if it was made as scalars.
  bool is_scalars(Id value) const { return entries_[value].is_scalars; }
  bool is_stored_at(Id value, const Array& memory) const;

  /// One element of a small value, by its row-major number.
  Ref element(Id value, std::int64_t number);
  List<Ref> elements(Id value);
  Array array(Id value);
  Array row_major(Id value);

  /// These may share the memory of `value`.
  Id reshaped(Id value, const Shape& shape);
  Id broadcast(Id value, const Shape& shape);
  /// `offset` and `strides` refer to those of `strides_of`.
  Id view(Id value, const Shape& shape, std::int64_t offset, const Dims& strides);
  Dims strides_of(Id value) const;
  /// The block of that shape from the indices `starts` on, which must be in range.
  Id read(Id value, const Starts& starts, const Shape& shape);

  /// A copy that shares no memory with `value`, made as `blank` does.
  Id copy(Id value, const Array& memory);
  /// Stores `block` in `target`, or adds it, from `starts` on.
  void write(Id target, const Starts& starts, Id block, bool adds = false);
  void store(const Array& to, Id value, bool adds = false);
  Starts origin(int rank) { return Starts::filled(rank, code.index(0)); }

  /// Builds the loops of a nest here, and counts their cost. `addresses` has the operand of each access.
  void run_nest(const Nest& nest, List<Ref> addresses);

  loops::Builder code;
  /// While it is set, each scalar stands for a lane, and so every value must stay scalars.
  bool is_in_lanes = false;
  List<Word> arguments;
  std::int64_t local_bytes = 0;
  double cost = 0;  // Roughly, in nanoseconds, of all that has been built, each loop's body counted once.

 private:
  struct Entry {
    DType dtype;
    int layout;
    int first_scalar = -1;  // Its place in `scalars_`, where elements that are not loaded yet are `none`.
    Ref address = loops::none;
    bool is_scalars = false;
  };
  struct Layout {
    Shape shape;
    Dims strides;  // In memory.
    std::int64_t count;
  };

  Id add(Entry entry, const Shape& shape, const Dims& strides);
  Ref address_of(const Array& array, DType dtype, const Starts& starts);
  std::optional<std::int64_t> known_offset(Id value, const Starts& starts, const Shape& block) const;

  bool is_static_;
  List<Entry> entries_;
  List<Layout> layouts_;
  List<Ref> scalars_;
};

}  // namespace symgrad::detail
