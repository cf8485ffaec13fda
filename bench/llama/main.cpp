// Generates with a Llama that Transformers saved, or tunes adapters for it. README.md has the files and the output.
#include <algorithm>
#include <chrono>

#include "../workloads.hpp"
#include "llama.hpp"

namespace bench {
namespace {

using Clock = std::chrono::steady_clock;

// The prompt is fed in chunks of this many tokens, which bounds the memory of its intermediate values.
constexpr std::int64_t prompt_chunk = 64;
constexpr std::int64_t adapter_rank = 8;
constexpr int training_steps = 10;
constexpr int timed_tokens = 50;

template <class Function>
double milliseconds_of(const Function& function) {
  const Clock::time_point start = Clock::now();
  function();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Prints a table of the ops of `step`, if the environment asks for one.
template <class Function>
void profile_on_request(const Function& step) {
  if (std::getenv("PROFILE") == nullptr) return;
  sg::Profiler profiler;
  for (int i = 0; i < 3; ++i) step();
  fmt::print("{}", profiler.profile().table());
}

void generate(const std::filesystem::path& folder, std::int64_t position, const LlamaOptions& options) {
  const sg::Tensor text = sg::read_safetensors(folder / "tokens.safetensors").tensors.at("text");
  const std::vector<std::int64_t> ids = text.to_vector<std::int64_t>();
  if (position >= std::ssize(ids)) throw std::runtime_error("the text does not reach that position");
  sg::Graph graph;
  Llama llama(graph, folder, options);
  const sg::Output tokens = graph.placeholder<std::int64_t>("tokens", {1, sg::any});
  const sg::Output first = graph.placeholder<std::int64_t>("position", {});
  const sg::Output logits = llama.logits(sg::slice(llama.hidden(tokens, first), {sg::Slice{}, -1}));
  sg::Session session(graph);
  const double load = milliseconds_of([&] { llama.load(session); });

  sg::Callable next = session.prepare({tokens, first}, {logits});
  const auto read = [&](std::int64_t start, std::int64_t count) {
    return next(sg::Tensor::borrow(&ids[start], {1, count}), start)[0];
  };
  const double prompt = milliseconds_of([&] {
    for (std::int64_t start = 0; start < position; start += prompt_chunk) {
      read(start, std::min(prompt_chunk, position - start));
    }
  });
  std::vector<double> times(timed_tokens);
  for (double& time : times) time = milliseconds_of([&] { read(position, 1); });
  const double peak = PeakRssMb();
  profile_on_request([&] { read(position, 1); });
  sg::write_safetensors(folder / "ours.safetensors", {{{"logits", read(position, 1)}}});
  fmt::print(R"({{"step_ms": {:.2f}, "load_ms": {:.0f}, "prompt_ms": {:.0f}, "peak_rss_mb": {:.1f}}})"
             "\n",
             median_of(times), load, prompt, peak);
}

void train(const std::filesystem::path& folder) {
  const sg::Tensor batch = sg::read_safetensors(folder / "tokens.safetensors").tensors.at("batch");
  sg::Graph graph;
  Llama llama(graph, folder, {.adapter_rank = adapter_rank});
  const sg::Output rows = graph.placeholder<std::int64_t>("rows", {sg::any, sg::any});
  const sg::Output logits = llama.logits(llama.hidden(sg::slice(rows, {sg::Slice{}, sg::Slice{0, -1}})));
  const sg::Output loss = sg::mean_cross_entropy(logits, sg::slice(rows, {sg::Slice{}, sg::Slice{1}}));
  sg::AdamW adamw;
  std::optional<sg::Operation> update;
  const double build = milliseconds_of([&] { update = adamw.minimize(loss); });
  sg::Session session(graph);
  llama.load(session);

  std::vector<float> losses;
  const auto step = [&] { losses.push_back(session.run({{rows, batch}}, {loss}, {*update})[0].item<float>()); };
  std::vector<double> times(training_steps);
  for (double& time : times) time = milliseconds_of(step);
  const double peak = PeakRssMb();
  sg::Safetensors results = {{{"losses", sg::Tensor::from(losses, {losses.size()})}}};
  for (const sg::Variable& adapter : graph.trainable_variables()) {
    results.tensors.emplace(adapter.name(), session.read(adapter));
  }
  sg::write_safetensors(folder / "ours.safetensors", results);
  profile_on_request(step);
  fmt::print(R"({{"step_ms": {:.1f}, "first_step_ms": {:.1f}, "peak_rss_mb": {:.1f}}})"
             "\n",
             median_of(times), build + times[0], peak);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[1] == "train") {
    bench::train(words[0]);
  } else if (words.size() == 5 && words[1] == "generate" && (words[4] == "float32" || words[4] == "bfloat16")) {
    const symgrad::DType dtype = words[4] == "float32" ? symgrad::DType::float32 : symgrad::DType::bfloat16;
    bench::generate(words[0], std::stoll(words[2]), {.cache_capacity = std::stoll(words[3]), .cache_dtype = dtype});
  } else {
    fmt::print(stderr,
               "Usage: symgrad_bench_llama FOLDER train\n"
               "       symgrad_bench_llama FOLDER generate POSITION CAPACITY float32|bfloat16\n");
    return 2;
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
