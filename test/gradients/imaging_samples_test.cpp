#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;

template <ScatterReduction Reduction>
Output put_twice(X x) {
  return put_along_axis(x[0], Tensor::from<int>({2, 0, -1, 1}, {2, 2}), x[1], 0, Reduction);
}

const AddSamples imaging = {
    {"Resample", {{2, 3, 2, 2}}, [](X x) { return resize(x[0], {4, 3}); }},
    {"Resample",
     {{1, 5, 2}},
     [](X x) { return resize_by(x[0], {0.5}, {.method = ResizeMethod::cubic, .antialias = true}); }},
    {"Resample", {{3, 2}}, [](X x) { return pad_with(x[0], {{2, 1}, {0, 3}}, PadMode::reflect); }},
    {"TensorScatterAdd",
     {{3}, {3}},
     [](X x) { return put_along_axis(x[0], {1, 0, 1}, x[1], 0, ScatterReduction::add); }},
    {"ScatterInLines", {{3, 2}, {2, 2}}, put_twice<ScatterReduction::add>},
    {"TensorScatterMul", {{3, 2}, {2, 2}}, put_twice<ScatterReduction::multiply>},
    {"TensorScatterMax", {{3, 2}, {2, 2}}, put_twice<ScatterReduction::max>},
    {"TensorScatterMin", {{3, 2}, {2, 2}}, put_twice<ScatterReduction::min>},
    {"GatherV2", {{3, 2}}, [](X x) { return take_along_axis(x[0], Tensor::from<int>({0, -1, 0, 0}, {2, 2}), 0); }},
    {"Mean", {{2, 3, 4}, {4}}, [](X x) { return group_norm(x[0], 2, x[1], x[1]); }},
    {"Transpose", {{2, 3, 4}}, [](X x) { return depth_to_space(x[0], 2, DepthOrder::channels_first); }},
};

}  // namespace
}  // namespace symgrad::test
