// Every 16-bit value, and each float around every tie, through each piece of code that converts.
#include <bit>
#include <cmath>
#include <numeric>

#include "support/emitter.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using Bits = std::vector<std::uint16_t>;

/// The format, from its definition alone.
struct Format {
  DType dtype = GENERATE(DType::float16, DType::bfloat16);
  int fraction_bits = dtype == DType::float16 ? 10 : 7;
  int bias = dtype == DType::float16 ? 15 : 127;
  int infinity = (2 * bias + 1) << fraction_bits;

  // The bits of infinity give the power of two that would come after the largest number.
  double magnitude_of(int bits) const {
    const int exponent = bits >> fraction_bits;
    const int significand = (bits & ((1 << fraction_bits) - 1)) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  }
  float value_of(int bits) const {
    const int magnitude = bits & 0x7FFF;
    const double value = magnitude > infinity ? NAN : magnitude == infinity ? INFINITY : magnitude_of(magnitude);
    return static_cast<float>(bits == magnitude ? value : -value);
  }

  Tensor tensor_with(const Bits& bits, const Shape& shape) const {
    Tensor tensor = detail::allocate_tensor(dtype, shape);
    std::memcpy(detail::bytes_of(tensor), bits.data(), 2 * bits.size());
    return tensor;
  }
  static Bits bits_in(const Tensor& tensor) {
    Bits bits(tensor.size());
    std::memcpy(bits.data(), detail::bytes_of(tensor), 2 * bits.size());
    return bits;
  }
  Tensor all_values() const {
    Bits all(1 << 16);
    std::iota(all.begin(), all.end(), 0);
    return tensor_with(all, {all.size()});
  }
};

Tensor run_on(const Tensor& input, const std::function<Output(Output)>& function) {
  Graph graph;
  const Output x = graph.placeholder("x", input.dtype(), Shape(std::vector(input.shape().rank(), any)));
  return Session(graph).run({{x, input}}, {function(x)})[0];
}

// By the tensor itself, and by kernels on vectors and on scalars, each emitted and interpreted.
std::vector<Tensor> cast_in_each_way(const Tensor& input, DType dtype) {
  const auto whole = [&](const Output& x) { return cast(x, dtype); };
  const auto one_by_one = [&](const Output& x) {
    const auto step = [&](const Outputs& carry, const Outputs& row) {
      return ScanResult{{cast(row[0], dtype)}, {carry[0]}};
    };
    const Output zero = x.graph().constant(Tensor::scalar(0.F).cast(dtype));
    const ScanResult all = scan(step, {zero}, {x});
    return concat({slice(all.ys[0], {Slice{1}}), expand_dims(all.carry[0], 0)}, 0);
  };
  std::vector<Tensor> results = {input.cast(dtype), run_on(input, whole), run_on(input, one_by_one)};
  const WithoutEmitter interpreted;
  results.insert(results.end(), {run_on(input, whole), run_on(input, one_by_one)});
  return results;
}

TEST_CASE_METHOD(Format, "every 16-bit value widens exactly") {
  for (const Tensor& result : cast_in_each_way(all_values(), DType::float32)) {
    const std::vector<float> floats = result.to_vector<float>();
    int wrong = 0;
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const float expected = value_of(bits);
      const bool is_same = std::bit_cast<std::uint32_t>(floats[bits]) == std::bit_cast<std::uint32_t>(expected);
      wrong += (std::isnan(expected) ? std::isnan(floats[bits]) : is_same) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE_METHOD(Format, "floats round to the nearest 16-bit value, and ties to the even one") {
  std::vector<float> floats;
  Bits expected;
  const auto add = [&](float number, int bits) {
    floats.insert(floats.end(), {number, -number});
    expected.insert(expected.end(), {static_cast<std::uint16_t>(bits), static_cast<std::uint16_t>(bits | 0x8000)});
  };
  for (int bits = 0; bits < infinity; ++bits) {
    const auto tie = static_cast<float>((magnitude_of(bits) + magnitude_of(bits + 1)) / 2);
    add(value_of(bits), bits);
    add(std::nextafter(tie, 0.F), bits);
    add(tie, bits + bits % 2);
    add(std::nextafter(tie, INFINITY), bits + 1);
  }
  add(std::numeric_limits<float>::max(), infinity);
  add(INFINITY, infinity);
  for (const Tensor& result : cast_in_each_way(Tensor::from(floats, {floats.size()}), dtype)) {
    CHECK(std::ranges::equal(bits_in(result), expected));
  }
}

TEST_CASE_METHOD(Format, "a NaN stays one, whatever its payload") {
  std::vector<float> nans;
  for (const std::uint32_t bits : {0x7F800001U, 0x7FC00000U, 0x7FFFFFFFU, 0xFFFFFFFFU, 0xFF800100U}) {
    nans.push_back(std::bit_cast<float>(bits));
  }
  for (const Tensor& result : cast_in_each_way(Tensor::from(nans, {nans.size()}), dtype)) {
    for (const int bits : bits_in(result)) CHECK((bits & 0x7FFF) > infinity);
  }
}

TEST_CASE_METHOD(Format, "a float64 is rounded once") {
  const double just_past_a_tie = 1 + std::ldexp(1, -fraction_bits - 1) + 0x1p-40;
  for (const Tensor& result : cast_in_each_way(Tensor::from<double>({just_past_a_tie, 1}, {2}), dtype)) {
    CHECK(doubles(result) == Doubles{1 + std::ldexp(1, -fraction_bits), 1});
  }
}

TEST_CASE_METHOD(Format, "casts to and from each other dtype keep small whole numbers") {
  const DType other = GENERATE(DType::boolean, DType::uint8, DType::int32, DType::int64, DType::float16,
                               DType::bfloat16, DType::float64);
  const Tensor numbers = Tensor::from<float>({0, 1, 2, 0, 100, 255, 0, 7, 1}, {9});
  const Doubles expected = other == DType::boolean ? Doubles{0, 1, 1, 0, 1, 1, 0, 1, 1} : doubles(numbers);
  for (const auto& [from, to] : {std::pair(dtype, other), std::pair(other, dtype)}) {
    for (const Tensor& result : cast_in_each_way(numbers.cast(from), to)) CHECK(doubles(result) == expected);
  }
}

TEST_CASE_METHOD(Format, "in a run, a value is true unless it is zero or a subnormal bfloat16") {
  Doubles expected;
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const int least_true = dtype == DType::bfloat16 ? 1 << fraction_bits : 1;
    expected.push_back((bits & 0x7FFF) >= least_true ? 1 : 0);
  }
  Graph graph;
  const Output x = graph.placeholder("x", dtype, {any});
  const auto truths = [&] { return doubles(Session(graph).run({{x, all_values()}}, {cast<bool>(x)})[0]); };
  CHECK((truths() == expected));
  const WithoutEmitter interpreted;
  CHECK((truths() == expected));
}

// Kernels take a subnormal float32 for zero, and so a subnormal bfloat16 too.
TEST_CASE_METHOD(Format, "a product reads every finite weight exactly") {
  constexpr int side = 256;
  Bits bits = bits_in(all_values());
  std::ranges::replace_if(bits, [&](int each) { return !std::isnormal(value_of(each)); }, 0);
  const int rows = GENERATE(false, true) ? side : 1;
  const bool is_transposed = GENERATE(false, true);
  Graph graph;
  const Variable weights = graph.variable("weights", tensor_with(bits, {side, side}));
  const Output picks = graph.placeholder<std::int32_t>("picks", {rows});
  const Output picked = matmul(one_hot(picks, side), cast<float>(weights), {.transpose_b = is_transposed});
  Session session(graph);
  session.initialize_variables();
  int wrong = 0;
  for (int first = 0; first < side; first += rows) {
    std::vector<std::int32_t> numbers(rows);
    std::iota(numbers.begin(), numbers.end(), first);
    const std::vector<float> read = session.run({{picks, numbers}}, {picked})[0].to_vector<float>();
    for (int i = 0; i < rows * side; ++i) {
      const int row = first + i / side;
      wrong += read[i] == value_of(bits[is_transposed ? i % side * side + row : row * side + i % side]) ? 0 : 1;
    }
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace symgrad::test
