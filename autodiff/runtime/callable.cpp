#include <algorithm>
#include <functional>
#include <utility>

#include "runner.hpp"
#include "session.hpp"

namespace symgrad {
namespace detail {

struct CallableState final : ResultSink {
  // A result has two buffers, so that it can be fed back to the next call without an allocation.
  struct Buffer {
    Memory memory;
    std::int64_t bytes = 0;
  };

  CallableState(std::shared_ptr<SessionState> session, const Runner& runner, Location location)
      : session(std::move(session)),
        runner(runner),
        location(location),
        results(runner.request().fetches.size()),
        buffers(results.size()) {}

  bool is_fed(const Buffer& buffer) const {
    return std::ranges::any_of(runner.fed(), [&](const FedValue& fed) {
      const std::less<> before;
      return !before(fed.data, buffer.memory.get()) && before(fed.data, buffer.memory.get() + buffer.bytes);
    });
  }

  std::byte* place(int index, DType dtype, const Shape& shape) override {
    Tensor& result = results[index];
    auto& [current, spare] = buffers[index];
    const bool holds_current = current.memory != nullptr && bytes_of(result) == current.memory.get();
    if (current.memory.use_count() > (holds_current ? 2 : 1) || is_fed(current)) {
      std::swap(current, spare);
      // Memory that is fed through a bare pointer has to outlive this call.
      if (current.memory.use_count() > 1 || is_fed(current)) retired.push_back(std::exchange(current, {}).memory);
    } else if (holds_current && TensorAccess::shape(result) == shape) {
      return current.memory.get();
    }
    const std::int64_t bytes = byte_size(dtype, shape);
    if (current.memory == nullptr || current.bytes < bytes) current = {allocate(bytes), bytes};
    result = TensorAccess::adopt(dtype, shape, current.memory);
    return current.memory.get();
  }

  std::shared_ptr<SessionState> session;
  Runner runner;
  Location location;
  std::vector<Tensor> results;
  std::vector<std::pair<Buffer, Buffer>> buffers;
  std::vector<Memory> retired;
};

}  // namespace detail

Callable Session::prepare(const Inputs& feeds, const Inputs& fetches, const std::vector<Operation>& targets,
                          Location location) {
  detail::set_current_location(location);
  detail::Runner runner(*state_, make_request(*state_, feeds, fetches, targets));
  runner.check();
  return Callable(std::make_unique<detail::CallableState>(state_, runner, location));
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
  if (feeds.size() < runner.fed().size()) {
    detail::fail<FailedPrecondition>("the Callable prepared here takes {} feeds, but was given {}: {} is missing",
                                     runner.fed().size(), feeds.size(),
                                     describe(*runner.request().feeds[feeds.size()].node));
  }
  if (feeds.size() > runner.fed().size()) {
    detail::fail("the Callable prepared here takes {} feeds, but was given {}", runner.fed().size(), feeds.size());
  }
  try {
    for (int i = 0; i < std::ssize(feeds); ++i) runner.match(i, feeds[i]);
    runner.run(*state_);
  } catch (...) {
    runner.abandon();
    throw;
  }
  state_->retired.clear();
  return state_->results;
}

}  // namespace symgrad
