#include <symgrad/xtensor.hpp>

#if __has_include(<xtensor/views/xview.hpp>)
#include <xtensor/views/xview.hpp>
#else
#include <xtensor/xview.hpp>
#endif

#include "support/catch.hpp"

using namespace symgrad;

namespace {

template <TensorLike Array>
Tensor convert(const Array& array) {
  return AsTensor<Array>::convert(array);
}

}  // namespace

static_assert(!TensorLike<xt::xarray<short>> && !TensorLike<std::vector<float>>);

TEST_CASE("row-major containers and adaptors are borrowed") {
  const xt::xarray<float> array = {{1, 2, 3}, {4, 5, 6}};
  CHECK(convert(array).shape() == Shape{2, 3});
  CHECK(convert(array).values<float>().data() == array.data());

  const xt::xtensor<bool, 2> column = {{true}, {false}};
  CHECK(convert(column).values<bool>().data() == column.data());

  const std::vector<std::int64_t> flat = {1, 2, 3, 4};
  CHECK(convert(xt::adapt(flat, std::vector<std::size_t>{2, 2})).values<std::int64_t>().data() == flat.data());
  CHECK(convert(xt::xarray<float>(7.0F)).shape() == Shape());
}

TEST_CASE("other expressions are evaluated in row-major order") {
  const xt::xarray<float> array = {{1, 2, 3}, {4, 5, 6}};
  const xt::xarray<float, xt::layout_type::column_major> by_column = array;
  CHECK(to_string(convert(by_column)) == "[[1, 2, 3], [4, 5, 6]]");
  CHECK(to_string(convert(array + array)) == "[[2, 4, 6], [8, 10, 12]]");
  CHECK(to_string(convert(xt::view(array, xt::all(), 1))) == "[2, 5]");
  CHECK(to_string(convert(xt::view(array, xt::range(1, 2)))) == "[[4, 5, 6]]");
  CHECK(convert(xt::view(array, xt::range(1, 1))).shape() == Shape{0, 3});

  const std::vector<float> flat = {1, 2, 3, 4};
  const auto strided = xt::adapt(flat, std::vector<std::size_t>{2, 2}, std::vector<std::ptrdiff_t>{1, 2});
  CHECK(to_string(convert(strided)) == "[[1, 3], [2, 4]]");
}

TEST_CASE("a view shares the tensor's memory and keeps it alive") {
  // Large enough to be unmapped when it is freed.
  Tensor tensor = Tensor::from(std::vector<float>(1 << 20, 3), {1 << 10, 1 << 10});
  const auto array = view<float>(tensor);
  CHECK(array.data() == tensor.values<float>().data());
  CHECK(convert(array).values<float>().data() == array.data());
  tensor = Tensor();
  CHECK(array(1023, 1023) == 3);
  STATIC_REQUIRE(std::is_const_v<std::remove_reference_t<decltype(view<float>(tensor)(0))>>);
}

TEST_CASE("views of scalars, empty tensors and wrong types") {
  const xt::xarray<float> scalar = view<float>(Tensor::scalar(2.0F));
  CHECK(scalar.dimension() == 0);
  CHECK(scalar() == 2);
  CHECK(view<float>(Tensor()).size() == 0);
  CHECK_ERROR(view<double>(Tensor()), InvalidArgument, "xtensor_test.cpp:", "float64");
}
