// Dtypes, shapes, tensors and errors.
#include "check.hpp"

namespace program {

struct Point {
  double coordinates[2];
};

}  // namespace program

template <>
struct symgrad::AsTensor<program::Point> {
  static Tensor convert(const program::Point& point) { return Tensor::borrow(point.coordinates, {2}); }
};

namespace program {
namespace {

void use_dtypes_and_shapes() {
  static_assert(sg::Element<float> && !sg::Element<char*> && sg::Number<short> && !sg::Number<sg::Tensor>);
  static_assert(sg::dtype_of<std::uint8_t> == sg::DType::uint8 && sg::dtype_of<bool> == sg::DType::boolean);
  static_assert(sg::is_float(sg::DType::float64) && sg::size_of(sg::DType::int32) == 4);
  static_assert(sg::to_string(sg::DType::int64) == "int64" && sg::any == -1 && sg::max_rank >= 8);

  const std::vector<int> three(3);
  const sg::Shape shape = {three.size(), sg::Dim(2)};
  const sg::Shape open = std::vector<std::int64_t>{sg::any, 4};
  expect(shape.rank() == 2 && shape[0] == 3 && shape[-1] == 2 && shape.elements() == 6 && shape.is_known());
  expect(!open.is_known() && open.elements() == sg::any && open != shape && sg::Shape().rank() == 0);
  expect(sg::Shape(std::vector<std::int64_t>(shape.begin(), shape.end())) == shape);
  expect(to_string(open) == "[?, 4]" && fmt::format("{:>8} {}", sg::DType::float32, shape) == " float32 [3, 2]");
}

void use_errors() {
  struct OwnError : sg::Error {
    using Error::Error;
  };
  expect_error<sg::Error>([] { throw OwnError("own"); });
  expect_error<sg::InvalidArgument>([] { sg::Tensor::scalar(1.0).item<int>(); });
  expect_error<sg::ResourceExhausted>([] { sg::Shape{1LL << 40, 1LL << 40}.elements(); });
  expect(std::string(sg::DataLoss(std::string("lost")).what()) == "lost");

  const auto [file, line] = sg::Location::here();
  expect(contains(file, "tensors.cpp") && line == __LINE__ - 1);
  const sg::Location positional = {"model.cpp", 4}, designated = {.file = "model.cpp", .line = 4};
  expect(positional.line == designated.line && sg::Location().file == nullptr);
}

}  // namespace

void use_tensors() {
  use_dtypes_and_shapes();
  use_errors();

  float cells[] = {1, 2, 3, 4, 5, 6};
  const sg::Tensor borrowed = sg::Tensor::borrow(cells, {3, 2});
  const sg::Tensor table = borrowed.owned();
  cells[0] = 9;
  expect(borrowed.at<float>({0, 0}) == 9 && table.at<float>({0, 0}) == 1 && table.at<float>({-1, 1}) == 6);
  expect(table.dtype() == sg::DType::float32 && table.shape() == sg::Shape{3, 2} && table.size() == 6);
  expect(table.rows(1, 2).to_vector<float>() == std::vector<float>{3, 4});
  const sg::Values<float> values = table.values<float>();
  expect(values.size() == 6 && values[2] == 3 && values.data()[3] == 4 && *std::ranges::max_element(values) == 6);
  expect(sg::Tensor().size() == 0 && sg::Tensor::scalar<std::int64_t>(7).item<std::int64_t>() == 7);
  expect(sg::Tensor::from<std::uint8_t>({1, 2}).shape() == sg::Shape{2});
  expect(sg::Tensor::from(std::vector<bool>{true, false}, {1, 2}), {1, 0});

  std::ostringstream text;
  text << table.dtype() << table.shape() << table;
  expect(text.str() == "float32[3, 2]" + sg::to_string(table) && sg::to_string(table) == "[[1, 2], [3, 4], [5, 6]]");
  expect(fmt::format("{:.1f}", table.rows(0, 1)) == "[[1.0, 2.0]]");

  static_assert(sg::TensorLike<Point> && !sg::TensorLike<int>);
  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", {2});
  expect(sg::Session(graph).run({{x, Point{{1, 2}}}}, {x * Point{{3, 4}}})[0], {3, 8});
}

}  // namespace program
