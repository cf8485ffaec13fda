// symgrad_bench WORKLOAD [--mode default|1t|plain|profile|numerics|first] [--seconds S] times one training step, and
// prints one line of JSON. The mode 1t runs on one thread, plain without compiler passes, and profile prints where the
// time goes. The mode numerics prints what SessionOptions::check_numerics costs, and first what the first step does.
#include <exception>
#include <map>
#include <symgrad/symgrad.hpp>

#include "models.hpp"
#include "workloads.hpp"

namespace {

namespace sg = symgrad;
using Clock = std::chrono::steady_clock;

double milliseconds_of(const auto& action) {
  const auto start = Clock::now();
  action();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

sg::Tensor borrow(const bench::Array& array) {
  return std::visit([&](const auto& values) { return sg::Tensor::borrow(values.data(), array.shape); }, array.values);
}

// The workload gives each bag's length, but the graph is fed the bag of each id.
void lengths_to_segment_ids(bench::Array& field) {
  bench::Ints ids;
  std::int64_t bag = 0;
  for (const std::int64_t length : std::get<bench::Ints>(field.values)) ids.insert(ids.end(), length, bag++);
  field = {{std::ssize(ids)}, ids};
}

// An extent that differs between batches is unknown in the graph.
sg::Outputs placeholders_for(sg::Graph& graph, const std::vector<bench::Batch>& batches) {
  sg::Outputs fields;
  for (std::size_t field = 0; field < batches[0].size(); ++field) {
    bench::Shape shape = batches[0][field].shape;
    for (const bench::Batch& batch : batches) {
      if (batch[field].shape[0] != shape[0]) shape[0] = sg::any;
    }
    fields.push_back(graph.placeholder(fmt::format("field{}", field), borrow(batches[0][field]).dtype(), shape));
  }
  return fields;
}

std::vector<sg::Operation> training_step(bench::Optimizer kind, const sg::Output& loss) {
  switch (kind) {
    case bench::Optimizer::kAdam:
      return {sg::Adam({bench::kAdamLr, bench::kBeta1, bench::kBeta2, bench::kAdamEps}).minimize(loss)};
    case bench::Optimizer::kMomentum:
      return {sg::Momentum({bench::kSgdLr, bench::kMomentum}).minimize(loss)};
    case bench::Optimizer::kAdagrad:
      return {sg::Adagrad({bench::kAdagradLr, bench::kAdagradStart}).minimize(loss)};
    default:
      return {};
  }
}

// Adds the milliseconds spent on copying in the parameters to `copying`, if it is given.
bench::Step build(bench::Workload& workload, const sg::SessionOptions& options, double* copying = nullptr) {
  if (workload.name == "bags") {
    for (bench::Batch& batch : workload.batches) lengths_to_segment_ids(batch[1]);
  }
  sg::Graph graph;
  sg::Session session(graph, options);
  sg::Outputs parameters;
  for (bench::Array& array : workload.params) {
    const sg::Tensor value = borrow(array);
    const sg::Variable variable =
        graph.variable(fmt::format("p{}", parameters.size()), value.dtype(), value.shape(), sg::init::zeros());
    parameters.push_back(variable);
    const double time = milliseconds_of([&] {
      session.write(variable, value);
      array = {};
    });
    if (copying != nullptr) *copying += time;
  }
  const sg::Outputs fields = placeholders_for(graph, workload.batches);
  const sg::Output loss = bench::model_named(workload.name)(parameters, fields);
  sg::Callable step = session.prepare(fields, {sg::cast<double>(loss)}, training_step(workload.optimizer, loss));
  session.initialize_variables();

  std::vector<std::vector<sg::Argument>> batches;
  for (const bench::Batch& batch : workload.batches) {
    batches.emplace_back();
    for (const bench::Array& field : batch) batches.back().emplace_back(borrow(field));
  }
  return [step, batches](std::size_t batch) mutable { return step.call(batches[batch])[0].item<double>(); };
}

void print_profile(const bench::Options& options) {
  bench::Workload workload = bench::Load(options.workload);
  const std::size_t batches = workload.batches.size();
  const bench::Step step = build(workload, {});
  const auto run_for = [&](double seconds) {
    const auto end = Clock::now() + std::chrono::duration<double>(seconds);
    for (std::size_t n = 0; n < batches || Clock::now() < end; ++n) step(n % batches);
  };
  run_for(options.seconds / 4);
  const sg::Profiler profiler;
  run_for(options.seconds);
  fmt::print("{}\n{}", profiler.plan(), profiler.profile().table(100));
}

// The two steps alternate, so that noise affects both alike.
void print_cost_of_check_numerics(const bench::Options& options) {
  std::array workloads = {bench::Load(options.workload), bench::Load(options.workload)};
  const std::array steps = {build(workloads[0], {}), build(workloads[1], {.check_numerics = true})};
  const auto time_of = [&](const bench::Step& step) {
    step(0);  // Brings its variables back into the caches.
    return milliseconds_of([&] {
      for (std::size_t batch = 0; batch < 4; ++batch) step(batch % workloads[0].batches.size());
    });
  };
  std::vector<double> ratios;
  const auto end = Clock::now() + std::chrono::duration<double>(options.seconds);
  while (ratios.empty() || Clock::now() < end) {
    const auto plain = time_of(steps[0]);
    ratios.push_back(time_of(steps[1]) / plain);
  }
  std::ranges::sort(ratios);
  fmt::print("check_numerics takes {:.2f} times as long (median of {} rounds)\n", ratios[ratios.size() / 2],
             ratios.size());
}

void print_cost_of_first_step(const bench::Options& options) {
  bench::Workload workload = bench::Load(options.workload);
  double copying = 0;
  bench::Step step;
  const double first = milliseconds_of([&] {
    step = build(workload, {}, &copying);
    step(0);
  });
  std::array<double, 9> later;
  for (std::size_t n = 0; n < later.size(); ++n)
    later[n] = milliseconds_of([&] { step((n + 1) % workload.batches.size()); });
  std::ranges::sort(later);
  fmt::print(
      "copying the parameters: {:.1f} ms; building, compiling and the first step: {:.1f} ms; a later step: {:.2f} ms\n",
      copying, first - copying, later[later.size() / 2]);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const bench::Options options = bench::ParseOptions(argc, argv, "default");
    const std::map<std::string, void (*)(const bench::Options&)> reports = {
        {"profile", print_profile}, {"numerics", print_cost_of_check_numerics}, {"first", print_cost_of_first_step}};
    if (reports.contains(options.mode)) {
      reports.at(options.mode)(options);
      return 0;
    }
    if (options.mode != "default" && options.mode != "1t" && options.mode != "plain") {
      throw std::invalid_argument("the modes are default, 1t, plain, profile, numerics and first");
    }
    const sg::SessionOptions session = {.threads = options.mode == "1t" ? 1 : 0, .optimize = options.mode != "plain"};
    bench::Measure("symgrad", options, [&](bench::Workload& workload) { return build(workload, session); });
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
