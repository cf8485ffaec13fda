#include "engines.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "team.hpp"

namespace regions {
namespace {

// The first call is not timed: it wakes the threads, and brings this engine's memory back into the caches.
template <class Call>
double seconds_per_call(double seconds, const Call& call) {
  call();
  const auto start = std::chrono::steady_clock::now();
  for (int calls = 1;; ++calls) {
    call();
    const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (elapsed >= seconds) return elapsed / calls;
  }
}

sg::Callable prepare(const Function& function, const std::vector<sg::Tensor>& inputs, int threads) {
  sg::Graph graph;
  sg::Outputs feeds;
  for (const sg::Tensor& input : inputs) {
    feeds.push_back(graph.placeholder<float>(fmt::format("input_{}", feeds.size()), input.shape()));
  }
  const sg::Outputs arguments(feeds.begin(), feeds.end() - 1);
  sg::Outputs fetches = {function(arguments)};
  for (const sg::Gradient& gradient : sg::gradients(fetches[0], arguments, {.seed = feeds.back()})) {
    fetches.push_back(gradient);
  }
  return sg::Session(graph, {.threads = threads}).prepare(feeds, fetches);
}

class GraphEngine : public Engine {
 public:
  GraphEngine(const Function& function, const std::vector<sg::Tensor>& inputs, int threads)
      : arguments_(inputs.begin(), inputs.end()), callable_(prepare(function, inputs, threads)) {}

  double time_round(double seconds) override {
    return seconds_per_call(seconds, [&] { callable_.call(arguments_); });
  }

  std::vector<std::vector<float>> results() override {
    std::vector<std::vector<float>> results;
    for (const sg::Tensor& result : callable_.call(arguments_)) results.push_back(result.to_vector<float>());
    return results;
  }

 private:
  std::vector<sg::Argument> arguments_;
  sg::Callable callable_;
};

// A float buffer that is aligned to a cache line, as a tensor's is.
class Floats {
 public:
  explicit Floats(std::int64_t count) : lines_((count + widest_vector - 1) / widest_vector) {}
  float* data() { return lines_.front().elements; }

 private:
  struct alignas(64) Line {
    float elements[widest_vector];
  };
  std::vector<Line> lines_;
};

class KernelEngine : public Engine {
 public:
  KernelEngine(const HandWritten& kernel, const std::vector<sg::Tensor>& inputs, int threads)
      : inputs_(inputs), channels_(inputs[1].size()), y_(inputs[0].size()), dx_(inputs[0].size()) {
    if ((kernel.norm == Norm::channels_first ? kernel.pixels : channels_) % widest_vector != 0) {
      throw std::invalid_argument("the hand-written kernels take whole vectors only");
    }
    const std::int64_t samples = inputs[0].shape()[0];
    own_memory_.resize(threads, Floats((2 + scratch_per_channel) * channels_));
    for (int member = 0; member < threads; ++member) {
      const std::int64_t first = samples * member / threads;
      const std::int64_t offset = first * channels_ * kernel.pixels;
      float* own = own_memory_[member].data();
      tasks_.push_back({.norm = kernel.norm,
                        .samples = samples * (member + 1) / threads - first,
                        .channels = channels_,
                        .pixels = kernel.pixels,
                        .groups = kernel.groups,
                        .x = inputs[0].values<float>().data() + offset,
                        .upstream = inputs.back().values<float>().data() + offset,
                        .gain = inputs[1].values<float>().data(),
                        .bias = has_bias() ? inputs[2].values<float>().data() : nullptr,
                        .y = y_.data() + offset,
                        .dx = dx_.data() + offset,
                        .dgain = own,
                        .dbias = own + channels_,
                        .scratch = own + 2 * channels_});
    }
  }

  double time_round(double seconds) override {
    Team team(static_cast<int>(tasks_.size()));
    return seconds_per_call(seconds, [&] { call(team); });
  }

  std::vector<std::vector<float>> results() override {
    Team team(static_cast<int>(tasks_.size()));
    call(team);
    const NormTask& first = tasks_[0];
    std::vector<std::vector<float>> results;
    for (const float* data : {first.y, first.dx}) results.emplace_back(data, data + inputs_[0].size());
    results.emplace_back(first.dgain, first.dgain + channels_);
    if (has_bias()) results.emplace_back(first.dbias, first.dbias + channels_);
    return results;
  }

 private:
  bool has_bias() const { return inputs_.size() == 4; }

  // Each thread has its own dgain and dbias, side by side. They are summed into those of thread 0.
  void call(Team& team) {
    team.run([this](int member) {
      std::fill_n(tasks_[member].dgain, 2 * channels_, 0.0F);
      run_kernel(tasks_[member]);
    });
    float* totals = tasks_[0].dgain;
    for (std::size_t member = 1; member < tasks_.size(); ++member) {
      std::transform(totals, totals + 2 * channels_, tasks_[member].dgain, totals, std::plus<>());
    }
  }

  std::vector<sg::Tensor> inputs_;
  std::int64_t channels_;
  Floats y_;
  Floats dx_;
  std::vector<Floats> own_memory_;
  std::vector<NormTask> tasks_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const Function& function, const std::vector<sg::Tensor>& inputs, int threads) {
  return std::make_unique<GraphEngine>(function, inputs, threads);
}

std::unique_ptr<Engine> make_engine(const HandWritten& kernel, const std::vector<sg::Tensor>& inputs, int threads) {
  return std::make_unique<KernelEngine>(kernel, inputs, threads);
}

}  // namespace regions
