#pragma once

#include <memory>
#include <vector>

#include "binder.hpp"
#include "commit.hpp"

namespace symgrad::detail {

/// Says where a run writes its results.
class ResultSink {
 public:
  /// Called once for each result, before it is computed. The memory must not overlap an argument.
  virtual std::byte* place(int result, DType dtype, const Shape& shape) = 0;

 protected:
  ~ResultSink() = default;
};

/// Gives each result a new tensor.
struct FreshResults final : ResultSink {
  explicit FreshResults(int count) : tensors(count) {}
  std::byte* place(int result, DType dtype, const Shape& shape) override {
    tensors[result] = allocate_tensor(dtype, shape);
    return bytes_of(tensors[result]);
  }

  std::vector<Tensor> tensors;
};

/// A plan with the memory to run it. It binds again only when extents change. One thread may use it at a time.
class Executable {
 public:
  explicit Executable(std::shared_ptr<const Plan> plan);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Plan& plan() const { return *plan_; }

  /// Arguments are row-major, and stay set until they are set again. Returns true if extents may have changed.
  bool set_argument(int argument, const std::byte* data, const Shape& shape) {
    const bool has_changed = values_.set_argument(argument, data, shape);
    if (has_changed) bound_segments_ = 0;
    return has_changed;
  }
  /// For an argument whose shape is as it was.
  void move_argument(int argument, const std::byte* data) {
    values_.bases()[values_.argument_base(argument)] = const_cast<std::byte*>(data);
  }
  /// Tells the writes that an argument is this variable.
  void set_storage(int argument, VariableStorage* storage) { storages_[values_.argument_base(argument)] = storage; }

  /// The caller sets the floating-point mode. Without a pool, it does all the work.
  void run(ResultSink& results, ThreadPool* pool, Commit* commit = nullptr);

 private:
  struct Segment {
    BoundSegment bound;
    Arena lasting;
    std::vector<std::int64_t> fingerprint;
  };

  void bind_if_needed(int segment);
  void reserve_values(int index, ResultSink& results);

  std::shared_ptr<const Plan> plan_;
  ValueTable values_;
  Binder binder_;
  std::vector<Segment> segments_;
  int bound_segments_ = 0;
  std::vector<std::int64_t> fingerprint_;
  std::vector<VariableStorage*> storages_;
  Arena transient_;
  Arena thread_memory_;
};

}  // namespace symgrad::detail
