// Kernels that run whole bodies on one thread: straight-line code, and loops.
#pragma once

#include <map>

#include "../compile_options.hpp"
#include "kernel_values.hpp"
#include "sweep.hpp"

namespace symgrad::detail {

/// What all the serial kernels of one node share, from one set of extents to the next.
struct KernelCache {
  std::map<std::pair<const NodeData*, int>, Program> bodies;  // By their node, and their number within it.
  std::map<const NodeData*, std::shared_ptr<void>> states;    // The states of the nodes that are called.
  KeptKernels kernels;
};

/// A compiled kernel, with the stages of the ops that it calls and the errors of its checks. The addresses of a node's
/// inputs and outputs are its arguments from 1 on.
class SerialKernel {
 public:
  /// An op's own kernel. The code has put the addresses of its workspace and operands at `table`, in local memory.
  struct Call {
    const NodeData* node;
    std::span<const Stage> stages;
    std::int64_t table;
    double flops, bytes;
  };
  /// `message` may refer to the index that failed, plus `shift`, as {0}, to `numbers` as {1} to {3}, and to `text`
  /// as {4}.
  struct Failure {
    const NodeData* node;
    const char* message;
    std::array<std::int64_t, 3> numbers = {};
    std::int64_t shift = 0;
    std::string_view text = {};
  };

  /// Starts again, keeping its memory.
  void clear();
  /// Prepares `node`, whose context `c` has, and adds a call of it on these addresses. False if it needs the threads.
  bool add_call(KernelValues& values, PrepareContext& c, std::span<const Ref> addresses);
  void add_check(KernelValues& values, Ref index, std::int64_t limit, const Failure& failure);
  void finish(KernelValues& values, KeptKernels& kept);

  /// Where a call's `prepare` records its stages.
  PreparedKernel& prepared() { return prepared_; }
  ClosureArena& closures() { return closures_; }

  const loops::CompiledKernel* compiled() const { return compiled_; }
  std::int64_t scratch_bytes() const;
  /// Sets the arguments for `run`: the addresses of the task's operands, each moved by `times` its number of `offsets`
  /// if there are any. Returns those addresses, which the caller may change, as it may an argument of its own after
  /// them.
  Word* set_operands(const Task& task, int inputs, int outputs, std::byte* scratch,
                     std::span<const std::int64_t> offsets = {}, std::int64_t times = 0) const;
  void run(const Task& task, std::byte* scratch) const;

 private:
  class Runner;

  Word* words_in(std::byte* scratch) const;

  const loops::CompiledKernel* compiled_ = nullptr;
  std::vector<Word> arguments_;
  std::vector<Call> calls_;
  std::vector<Failure> failures_;
  std::vector<Address> addresses_;  // Operand i of any call is entry i of its table.
  PreparedKernel prepared_;
  ClosureArena closures_;
  std::int64_t local_bytes_ = 0;
  std::int64_t call_scratch_bytes_ = 0;
};

/// The kernel of a node with static shapes whose `Engine::lower` always succeeds.
void prepare_straight(PrepareContext& c);

}  // namespace symgrad::detail
