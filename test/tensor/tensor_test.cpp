#include <symgrad/autodiff/tensor/literal.hpp>
#include <symgrad/autodiff/tensor/memory.hpp>
#include <symgrad/symgrad.hpp>

#include <numeric>
#include <sstream>

#include "support/catch.hpp"

using namespace symgrad;

TEST_CASE("a shape knows its extents") {
  const Shape shape{2, any, std::size_t{3}};
  CHECK(shape.rank() == 3);
  CHECK(shape[-1] == 3);
  CHECK_FALSE(shape.is_known());
  CHECK(shape.elements() == any);
  CHECK(Shape().elements() == 1);
  CHECK(Shape{4, 0}.elements() == 0);
  CHECK(fmt::format("{}", shape) == "[2, ?, 3]");
  CHECK_ERROR(shape[3], InvalidArgument, "no axis 3");
}

TEST_CASE("impossible shapes are refused") {
  CHECK_ERROR(Shape({2, -2}), InvalidArgument, "-2");
  CHECK_ERROR(Shape(std::vector<std::int64_t>(9, 1)), ResourceExhausted, "limit on rank is 8");
  CHECK_ERROR(Shape({1L << 40, 1L << 40}).elements(), ResourceExhausted, "overflows");
  CHECK_ERROR(detail::allocate_tensor(DType::float64, {1L << 55}), ResourceExhausted, "out of memory");
}

TEST_CASE("from copies and borrow does not") {
  std::vector<std::int32_t> numbers = {1, 2, 3, 4};
  const Tensor copied = Tensor::from(numbers, {2, 2});
  const Tensor borrowed = Tensor::borrow(numbers.data(), {4});
  const Tensor owned = borrowed.owned();
  numbers[0] = 9;
  CHECK(copied.values<std::int32_t>()[0] == 1);
  CHECK(borrowed.values<std::int32_t>()[0] == 9);
  CHECK(owned.values<std::int32_t>()[0] == 1);
  CHECK(copied.owned().values<std::int32_t>().data() == copied.values<std::int32_t>().data());
}

TEST_CASE("values keep a temporary tensor alive") {
  // Large enough to be unmapped when it is freed.
  const Values<double> values = Tensor::from(std::vector<double>(1 << 19, 2), {1 << 19}).values<double>();
  CHECK(std::accumulate(values.begin(), values.end(), 0.0) == 1 << 20);
}

TEST_CASE("a wrong read names the cause and the caller's file") {
  const Tensor pair = Tensor::from<float>({1, 2}, {2});
  CHECK(Tensor::scalar(true).item<bool>());
  CHECK_ERROR(pair.item<float>(), InvalidArgument, "tensor_test.cpp:", "float32[2]", "one item");
  CHECK_ERROR(pair.values<double>(), InvalidArgument, "tensor_test.cpp:", "float64");
  CHECK_ERROR(Tensor::from<float>({1, 2}, {3}), InvalidArgument, "2 values", "[3]");
}

TEST_CASE("tensors print in nested brackets") {
  CHECK(fmt::format("{}", Tensor::from<float>({1, 2.5, 3, 4}, {2, 2})) == "[[1, 2.5], [3, 4]]");
  CHECK(fmt::format("{:>5}", Tensor::scalar(true)) == " true");
  CHECK(fmt::format("{}", Tensor()) == "[]");
  CHECK(to_string(Tensor::from(std::vector<float>(), {150, 150, 150, 150, 150, 0})) == "[]");
  std::vector<std::int32_t> many(1000);
  std::iota(many.begin(), many.end(), 0);
  CHECK(to_string(Tensor::from(many, {1000})) == "[0, 1, 2, ..., 997, 998, 999]");
}

TEST_CASE("fmt's options apply to each element, and streams print as fmt does") {
  const Tensor tensor = Tensor::from<double>({1.0 / 3, 20});
  CHECK(fmt::format("{:.2f} {:.3}", tensor, tensor) == "[0.33, 20.00] [0.333, 20]");
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  std::ostringstream text;
  text << Tensor::from<int>({1, 2}) << ' ' << tensor.dtype() << tensor.shape() << ' ' << x;
  CHECK(text.str() == "[1, 2] float64[2] float32[?] \"x:0\"");
}

TEST_CASE("a tensor gives single elements, rows and a vector") {
  const Tensor table = Tensor::from<int>({1, 2, 3, 4, 5, 6}, {3, 2});
  CHECK(table.at<int>({1, 0}) == 3);
  CHECK(table.at<int>({-1, std::size_t{1}}) == 6);
  CHECK(Tensor::scalar(7).at<int>({}) == 7);
  CHECK_ERROR(table.at<int>({0, 2}), InvalidArgument, "tensor_test.cpp:", "index 2 is outside axis 1", "int32[3, 2]");
  CHECK_ERROR(table.at<int>({0}), InvalidArgument, "1 indices");
  CHECK_ERROR(table.at<float>({0, 0}), InvalidArgument, "as float32");

  CHECK(table.rows(1, 3).shape() == Shape{2, 2});
  CHECK(table.rows(1, 3).to_vector<int>() == std::vector{3, 4, 5, 6});
  CHECK(table.rows(3, 3).shape() == Shape{0, 2});
  CHECK(Tensor().rows(0, 0).size() == 0);
  CHECK_ERROR(table.rows(2, 4), InvalidArgument, "tensor_test.cpp:", "no rows from 2 up to 4");
  CHECK_ERROR(table.rows(2, 1), InvalidArgument, "no rows");
  CHECK_ERROR(Tensor::scalar(1).rows(0, 0), InvalidArgument, "no rows");
  CHECK(Tensor::from<bool>({true, false}).to_vector<bool>() == std::vector{true, false});
}

TEST_CASE("a number fits a dtype only if its value is kept") {
  using detail::Literal;
  CHECK(Literal(2.0).fits(DType::int32));
  CHECK_FALSE(Literal(2.5).fits(DType::int32));
  CHECK_FALSE(Literal(256).fits(DType::uint8));
  CHECK_FALSE(Literal(1).fits(DType::boolean));
  CHECK_FALSE(Literal(~0UL).fits(DType::int64));
  CHECK(Literal(1L << 40).natural_dtype() == DType::int64);
  std::int64_t stored = 0;
  Literal((1L << 53) + 1).store(DType::int64, &stored);
  CHECK(stored == (1L << 53) + 1);
}

TEST_CASE("zeroed memory is aligned and zero") {
  const std::int64_t bytes = GENERATE(1, 1000, 3 << 20);
  const detail::Memory memory = detail::allocate_zeros(bytes);
  CHECK(reinterpret_cast<std::uintptr_t>(memory.get()) % detail::alignment == 0);
  CHECK(std::count(memory.get(), memory.get() + bytes, std::byte{0}) == bytes);
}

TEST_CASE("the traits of each dtype are those of its C++ type") {
  std::string names;
  for (const DType dtype : detail::all_dtypes) {
    names += fmt::format("{} ", to_string(dtype));
    detail::with_element(dtype, [&]<class T>(T) {
      CHECK(dtype_of<T> == dtype);
      CHECK(size_of(dtype) == sizeof(T));
      CHECK(is_float(dtype) == !std::integral<T>);
      CHECK(detail::is_short_float(dtype) == !Number<T>);
      CHECK(detail::is_signed_dtype(dtype) == !std::is_unsigned_v<T>);
      CHECK(detail::is_integer_dtype(dtype) == (std::integral<T> && !std::same_as<T, bool>));
    });
    if (!is_float(dtype)) CHECK_THROWS_AS(detail::by_float(dtype, 32, 64), std::logic_error);
    if (!detail::is_index(dtype)) CHECK_THROWS_AS(detail::with_index(dtype, [](auto) {}), std::logic_error);
  }
  CHECK(names == "float32 float64 int32 int64 uint8 bool float16 bfloat16 ");
  CHECK(detail::by_float(DType::float32, 32, 64) == 32);
  CHECK(detail::by_float(DType::float64, 32, 64) == 64);
}
