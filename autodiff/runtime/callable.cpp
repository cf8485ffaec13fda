#include <algorithm>
#include <functional>
#include <utility>

#include "runner.hpp"
#include "session.hpp"

namespace symgrad {
namespace detail {

/// The start addresses of a call's feeds.
class FedPlaces {
 public:
  void set(std::span<const FedValue> fed) {
    starts_.clear();
    for (const FedValue& value : fed) starts_.push_back(value.data);
    std::ranges::sort(starts_);
  }
  bool start_in(const std::byte* first, std::int64_t bytes) const {
    const auto start = std::ranges::lower_bound(starts_, first);
    return start != starts_.end() && std::less<>()(*start, first + bytes);
  }

 private:
  std::vector<const std::byte*> starts_;
};

// A large result is copied by all threads, since that may take longer than computing it did.
void copy_result(std::byte* to, const std::byte* from, std::int64_t bytes, ThreadPool& pool) {
  constexpr std::int64_t piece = 128 << 10;
  const auto copy_piece = [&](std::int64_t i, int /*thread*/) {
    std::copy_n(from + i * piece, std::min(piece, bytes - i * piece), to + i * piece);
  };
  bytes > piece ? pool.run(ceil_div(bytes, piece), copy_piece) : copy_piece(0, 0);
}

/// One result of a Callable. It stays at its address, unless the user has copied it or feeds it back. A run that may
/// still fail writes a draft, which the user gets only if it succeeds.
class ResultBuffers {
 public:
  /// Makes all the room that `publish` needs.
  std::byte* place(const Tensor& result, DType dtype, const Shape& shape, const FedPlaces& fed, bool is_certain) {
    dtype_ = dtype;
    shape_ = shape;
    const std::int64_t bytes = byte_size(dtype, shape);
    std::erase_if(retired_, [&](const Buffer& buffer) { return !buffer.is_fed(fed); });
    stays_ = shown_.is_free(bytes, bytes_of(result) == shown_.memory.get() ? 2 : 1, fed);
    is_drafted_ = !stays_ || !is_certain;
    if (!is_drafted_) return shown_.memory.get();
    if (!draft_.is_free(bytes, 1, fed)) renew(draft_, bytes, fed);
    // The next draft is made at once, so that the next call allocates nothing.
    if (!is_certain && shown_.bytes < bytes) renew(shown_, bytes, fed);
    return draft_.memory.get();
  }

  void publish(Tensor& result, ThreadPool& pool) {
    if (!stays_) std::swap(draft_, shown_);
    if (stays_ && is_drafted_) copy_result(shown_.memory.get(), draft_.memory.get(), byte_size(dtype_, shape_), pool);
    if (bytes_of(result) != shown_.memory.get() || TensorAccess::shape(result) != shape_) {
      result = TensorAccess::adopt(dtype_, shape_, shown_.memory);
    }
  }

 private:
  struct Buffer {
    Memory memory;
    std::int64_t bytes = -1;

    bool is_fed(const FedPlaces& fed) const { return memory != nullptr && fed.start_in(memory.get(), bytes); }
    bool is_free(std::int64_t wanted, int owners, const FedPlaces& fed) const {
      return bytes >= wanted && memory.use_count() == owners && !is_fed(fed);
    }
  };

  void renew(Buffer& buffer, std::int64_t bytes, const FedPlaces& fed) {
    if (buffer.is_fed(fed)) retired_.push_back(buffer);
    buffer = {allocate(bytes), bytes};
  }

  DType dtype_ = DType::float32;
  Shape shape_;
  bool stays_ = false;
  bool is_drafted_ = false;
  Buffer shown_;
  Buffer draft_;
  std::vector<Buffer> retired_;  // Kept for as long as they are fed, which may be through a bare pointer.
};

struct CallableState final : ResultSink {
  CallableState(std::shared_ptr<SessionState> session, const Runner& runner, Location location)
      : session(std::move(session)),
        runner(runner),
        location(location),
        results(runner.request().fetches.size()),
        buffers(results.size()) {}

  std::byte* place(int index, DType dtype, const Shape& shape) override {
    return buffers[index].place(results[index], dtype, shape, fed, runner.is_certain(index));
  }

  std::shared_ptr<SessionState> session;
  Runner runner;
  Location location;
  std::vector<Tensor> results;
  std::vector<ResultBuffers> buffers;
  FedPlaces fed;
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
    state_->fed.set(runner.fed());
    runner.run(*state_);
  } catch (...) {
    runner.abandon();
    throw;
  }
  for (std::size_t i = 0; i < state_->results.size(); ++i)
    state_->buffers[i].publish(state_->results[i], state_->session->pool);
  return state_->results;
}

}  // namespace symgrad
