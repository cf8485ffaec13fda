#include <algorithm>
#include <utility>

#include "runner.hpp"
#include "session.hpp"

namespace symgrad {
namespace detail {

/// One result of a Callable. A run writes a draft, which the user gets only if the whole run succeeds. So the run may
/// also be fed the result of the one before.
class ResultBuffers {
 public:
  std::byte* draft(DType dtype, const Shape& shape) {
    dtype_ = dtype;
    shape_ = shape;
    const std::int64_t bytes = byte_size(dtype, shape);
    if (draft_.bytes < bytes || draft_.memory.use_count() != 1) draft_ = {allocate(bytes), bytes};
    // The other buffer is made at once, so that the next call allocates nothing.
    if (shown_.bytes < bytes) shown_ = {allocate(bytes), bytes};
    return draft_.memory.get();
  }

  /// A small result is copied, so that it keeps its address. Otherwise the buffers change places.
  void publish(Tensor& result) {
    constexpr std::int64_t most_copied_bytes = 16 << 10;
    const std::int64_t bytes = byte_size(dtype_, shape_);
    const bool is_reusable = bytes_of(result) == shown_.memory.get() && shown_.memory.use_count() == 2;
    if (is_reusable && bytes <= most_copied_bytes) {
      std::copy_n(draft_.memory.get(), bytes, shown_.memory.get());
      if (TensorAccess::shape(result) == shape_) return;
    } else {
      std::swap(draft_, shown_);
    }
    result = TensorAccess::adopt(dtype_, shape_, shown_.memory);
  }

 private:
  struct Buffer {
    Memory memory;
    std::int64_t bytes = -1;
  };

  DType dtype_ = DType::float32;
  Shape shape_;
  Buffer draft_;
  Buffer shown_;
};

struct CallableState final : ResultSink {
  CallableState(std::shared_ptr<SessionState> session, const Runner& runner, Location location)
      : session(std::move(session)),
        runner(runner),
        location(location),
        results(runner.request().fetches.size()),
        buffers(results.size()) {}

  std::byte* place(int index, DType dtype, const Shape& shape) override { return buffers[index].draft(dtype, shape); }

  std::shared_ptr<SessionState> session;
  Runner runner;
  Location location;
  std::vector<Tensor> results;
  std::vector<ResultBuffers> buffers;
};

}  // namespace detail

Callable Session::prepare(const Inputs& feeds, const Inputs& fetches, const std::vector<Operation>& targets,
                          Location location) {
  detail::set_current_location(location);
  detail::Runner runner(*state_, make_request(*state_, feeds, fetches, targets));
  runner.check();
  return Callable(std::make_unique<detail::CallableState>(state_.share(), runner, location));
}

Callable::Callable(std::unique_ptr<detail::CallableState> state) : state_(std::move(state)) {}

Callable::Callable(const Callable& other) {
  if (other.state_ == nullptr) return;
  state_ = std::make_unique<detail::CallableState>(other.state_->session, other.state_->runner, other.state_->location);
}

Callable::Callable(Callable&& other) noexcept = default;

Callable& Callable::operator=(Callable other) noexcept {
  std::swap(state_, other.state_);
  return *this;
}

Callable::~Callable() = default;

const std::vector<Tensor>& Callable::call(std::span<const Argument> feeds) {
  if (state_ == nullptr) throw FailedPrecondition("a Callable was called after it had been moved from");
  detail::set_current_location(state_->location);
  detail::Runner& runner = state_->runner;
  if (feeds.size() < runner.request().feeds.size()) {
    detail::fail<FailedPrecondition>("the Callable prepared here takes {} feeds, but was given {}: {} is missing",
                                     runner.request().feeds.size(), feeds.size(),
                                     describe(*runner.request().feeds[feeds.size()].node));
  }
  if (feeds.size() > runner.request().feeds.size()) {
    detail::fail("the Callable prepared here takes {} feeds, but was given {}", runner.request().feeds.size(),
                 feeds.size());
  }
  try {
    for (int i = 0; i < std::ssize(feeds); ++i) runner.match(i, feeds[i]);
    runner.run(*state_);
  } catch (...) {
    runner.abandon();
    throw;
  }
  for (std::size_t i = 0; i < state_->results.size(); ++i) state_->buffers[i].publish(state_->results[i]);
  return state_->results;
}

}  // namespace symgrad
