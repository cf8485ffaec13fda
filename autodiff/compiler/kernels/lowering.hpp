// How the nodes of a body become one serial kernel. An op takes part by its form, by its `Engine::lower`, or, failing
// those, as a call of its own kernel.
#pragma once

#include "../../cpu/costs.hpp"
#include "body_rows.hpp"
#include "serial_kernel.hpp"

namespace symgrad::detail {

class Lowering : public KernelValues {
 public:
  /// A body that is lowered for one range of its rows: `rows` of every `whole`.
  struct Range {
    const BodyRows* split = nullptr;
    std::int64_t rows = 1;
    std::int64_t whole = 1;
  };

  /// Without `options`, bodies must have been simplified.
  Lowering(SerialKernel& kernel, KernelCache& cache, int operands, bool is_static,
           std::optional<CompileOptions> options)
      : KernelValues(operands, is_static), kernel(kernel), cache(cache), options_(options) {}

  /// The inputs of the node that the kernel is for, and the memory of its outputs.
  std::pair<List<Id>, List<Array>> operands_of(const PrepareContext& c);

  /// A body of `node`, after the passes for a kernel. `make` is called once.
  const Program& body_of(const NodeData& node, int number, const std::function<Program()>& make);

  /// Returns the results. Those with an array in `memory` may have been made there. Empty if a shape depends on data,
  /// or if a node needs the threads; what has been built is then of no use.
  std::optional<List<Id>> lower_body(const Program& program, std::span<const Operand> types,
                                     std::span<const Id> arguments, std::span<const Array> memory, const Range& range);
  std::optional<List<Id>> lower_body(const Program& program, std::span<const Operand> types,
                                     std::span<const Id> arguments, std::span<const Array> memory) {
    return lower_body(program, types, arguments, memory, Range());
  }

  /// Stores a value in that memory, unless it is there.
  void deliver(const Array& memory, Id value) {
    if (!is_stored_at(value, memory)) store(memory, value);
  }

  /// `op` on scalars of one dtype, which is also the result's unless that is given.
  Ref apply(const MapInstruction& op, std::initializer_list<Ref> operands, std::optional<DType> dtype = {});

  SerialKernel& kernel;
  KernelCache& cache;
  double loop_cost = 0;  // The cost of one step of the loop that ended last.

 private:
  std::optional<CompileOptions> options_;
};

/// True if it takes little code to unroll `count` indices that each move such a slice.
inline bool is_worth_unrolling(std::int64_t count, const Shape& slice) {
  return count <= costs::most_tiny_elements ||
         count * std::max<std::int64_t>(slice.elements(), 1) <= costs::most_small_elements;
}

/// What `Engine::lower` gets. The shapes are those for the range of rows that is being built.
class LowerContext : public PrepareContext {
 public:
  using Id = KernelValues::Id;
  using Array = KernelValues::Array;

  LowerContext(const NodeData& node, const Setup& setup, Lowering& to, List<Id> inputs, List<Array> memory)
      : PrepareContext(node, setup),
        to(to),
        results(memory.size(), -1),
        inputs_(std::move(inputs)),
        memory_(std::move(memory)) {}

  Id input(int i) const { return inputs_[i]; }
  std::span<const Id> all_inputs() const { return inputs_; }
  std::span<const Operand> types() const { return ContextAccess::setup(*this).operands; }
  /// An element that only the run can tell is a symbol.
  Ints ints(int i) const { return {types()[i], static_cast<int>(shape(i).elements()), Extent::symbol()}; }
  /// An element of a small integer input, as an index.
  Ref index(int i, std::int64_t element) const { return to.code.to_index(to.element(input(i), element)); }

  /// Where the output is wanted, if anywhere.
  const Array& memory(int output = 0) const { return memory_[output]; }
  std::span<const Array> all_memory() const { return memory_; }
  /// That memory, or else a new array.
  const Array& output_array(int output = 0);
  /// Makes an output that `KernelValues::write` will fill.
  Id blank(int output = 0) {
    return results[output] = to.blank(output_dtype(output), output_shape(output), memory(output));
  }
  /// Makes output 0 from its row-major elements, or from a value whose memory it must not share.
  void set(std::span<const Ref> elements) { results[0] = to.from_scalars(output_dtype(0), output_shape(0), elements); }
  void set_copy(Id value) { results[0] = to.copy(to.reshaped(value, output_shape(0)), memory()); }
  /// For an op that `updates_first_input`: makes output 0 with the elements of input 0.
  Id updated();

  /// Fails the run unless 0 <= index < limit. See `SerialKernel::Failure`.
  void require(Ref index, std::int64_t limit, const char* message, std::array<std::int64_t, 3> numbers = {},
               std::int64_t shift = 0) const {
    to.kernel.add_check(to, index, limit, {&node_data(), message, numbers, shift});
  }

  Lowering& to;
  List<Id> results;
  Lowering::Range range = {};  // Its `split` is null, except for the loop that a kernel is for.

 private:
  List<Id> inputs_;
  List<Array> memory_;
};

}  // namespace symgrad::detail
