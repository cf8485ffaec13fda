// Feeding and viewing xtensor's arrays, and a kernel written with them.
#include <symgrad/xtensor.hpp>

#include "check.hpp"

namespace program {

void use_xtensor() {
  static const sg::OpDef op = {.name = "OwnScaled",
                               .signature = "x: T, shift: int32 -> scaled: T, shifted: T, signs: int32; T: float",
                               .attrs = {{"scale", 2.0}},
                               .infer = sg::same_as_input,
                               .prepare = sg::array_kernel([]<class Float>(const sg::KernelArrays<Float>& arrays) {
                                 using T = typename sg::KernelArrays<Float>::value_type;
                                 arrays.output(0) = arrays.input(0) * arrays.template attr<T>("scale");
                                 const auto x = arrays.input(0);
                                 auto shifted = arrays.output(1);
                                 auto signs = arrays.template output<std::int32_t>(2);
                                 for (std::size_t i = 0; i < x.shape()[0]; ++i) {
                                   shifted(i) = x(i) + arrays.template input<std::int32_t>(1)();
                                   signs(i) = x(i) > 0 ? 1 : -1;
                                 }
                               })};

  sg::Graph graph;
  const sg::Output x = graph.placeholder<float>("x", {sg::any});
  const xt::xarray<float> array = {1, -2};
  sg::Session session(graph);
  const std::vector<sg::Tensor> results =
      session.run({{x, array + 1.0F}}, sg::apply_op(op, {sg::minimum(x, array) * x, 5}));
  expect(results[0], {4, 4});
  expect(results[1], {7, 7});
  expect(results[2], {1, 1});

  const xt::xarray<float> copy = sg::view<float>(session.run({{x, array}}, {-x})[0]);
  const auto view = sg::view<float>(sg::AsTensor<xt::xarray<float>>::convert(array));
  expect(copy(1) == 2 && view(1) == -2 && view.dimension() == 1);
  expect_error<sg::InvalidArgument>([&] { sg::view<double>(results[0]); });
}

}  // namespace program
