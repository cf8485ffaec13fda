// symgrad_bench_peak measures what all cores of this machine can do together, and prints one line of JSON: the float32
// operations of a loop of nothing but FMAs, and the bytes that a loop over a large array reads and writes, per second.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace {

constexpr int chains = 12;  // Enough independent accumulators to keep two FMA units busy.
constexpr int steps = 4'000'000;

#ifdef __x86_64__
// Each returns the number of flops that it did. The accumulators stay between -2 and 2.
#define FMA_LOOP(Vector, set, fma)                                                        \
  Vector sums[chains];                                                                    \
  for (int i = 0; i < chains; ++i) sums[i] = set(0.1234567F * static_cast<float>(i + 1)); \
  for (int step = 0; step < steps; ++step) {                                              \
    _Pragma("GCC unroll 12") for (Vector & sum : sums) sum = fma(sum, sum, set(-1.9F));   \
  }                                                                                       \
  _Pragma("GCC unroll 12") for (const Vector& sum : sums) asm volatile("" : : "v"(sum));  \
  return 2.0 * steps * sizeof(sums) / sizeof(float);

__attribute__((target("avx512f"))) double fma_loop_512() { FMA_LOOP(__m512, _mm512_set1_ps, _mm512_fmadd_ps) }
__attribute__((target("avx2,fma"))) double fma_loop_256() { FMA_LOOP(__m256, _mm256_set1_ps, _mm256_fmadd_ps) }

auto widest_fma_loop() {
  return __builtin_cpu_supports("avx512f") ? fma_loop_512 : __builtin_cpu_supports("fma") ? fma_loop_256 : nullptr;
}
#else
double (*widest_fma_loop())() { return nullptr; }
#endif

// The best rate of several rounds. In each, every core calls `work(core)`, which returns its amount of work.
double rate_of(int cores, const auto& work) {
  double best = 0;
  for (int round = 0; round < 20; ++round) {
    std::vector<double> amounts(cores);
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> threads;
    threads.reserve(cores);
    for (int core = 0; core < cores; ++core) threads.emplace_back([&, core] { amounts[core] = work(core); });
    threads.clear();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, amounts[0] * cores / time.count());
  }
  return best;
}

}  // namespace

int main() {
  const auto fma_loop = widest_fma_loop();
  if (fma_loop == nullptr) {
    fmt::print(stderr, "symgrad_bench_peak needs an x86-64 processor with FMA\n");
    return 1;
  }
  const auto cores = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  using Floats = float __attribute__((vector_size(16)));
  constexpr std::size_t total_bytes = std::size_t{1} << 30;  // Far more than any cache holds.
  std::vector<std::vector<Floats>> arrays(cores, std::vector<Floats>(total_bytes / sizeof(Floats) / cores));
  const double flops = rate_of(cores, [&](int /*core*/) { return fma_loop(); });
  const double bytes = rate_of(cores, [&](int core) {
    for (Floats& element : arrays[core]) element += 1;
    return 2.0 * static_cast<double>(arrays[core].size() * sizeof(Floats));
  });
  fmt::print("{{\"flops\": {:.4g}, \"bytes\": {:.4g}}}\n", flops, bytes);
}
