#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;

Tensor places(const std::vector<int>& values, const Shape& shape) { return Tensor::from(values, shape); }

Output sliced(X x) { return slice(x[0], {Slice{.step = -2}, new_axis, -1, Slice{1}}); }

Output slice_gradient(X x) { return gradients(square(sliced(x)), x)[0]; }

Output stitched(X x) { return dynamic_stitch({{4, 0, 4}, places({0, 2}, {1, 2})}, x); }

const AddSamples slices = {
    {"Squeeze", {{2, 1, 3}}, [](X x) { return squeeze(x[0], {-2}); }},
    {"Slice", {{4, 5}}, [](X x) { return block(x[0], {1, 2}, {2, -1}); }},
    {"StridedSlice", {{5, 2, 3}}, sliced},
    {"StridedSlice", {{3, 4}}, [](X x) { return slice(x[0], {ellipsis, Slice{-2, 0, -1}}); }},
    {"StridedSliceGrad", {{5, 2, 3}}, slice_gradient},
    {"ReverseV2", {{2, 3, 2}}, [](X x) { return reverse(x[0], {0, -2}); }},
    {"Pad", {{2, 3}}, [](X x) { return pad(x[0], {{1, 0}, {2, 1}}); }},
    {"PadV2", {{2, 3}, {}}, [](X x) { return pad(x[0], {{0, 0}, {2, 1}}, x[1]); }},
    {"PadV2", {{}, {}}, [](X x) { return pad(x[0], {}, x[1]); }},
    {"Tile", {{2, 1, 3}}, [](X x) { return tile(x[0], {2, 3, 1}); }},
    {"MatrixBandPart", {{2, 4, 3}}, [](X x) { return band_part(x[0], 1, 0); }},
    {"OneHot", {{}, {}}, [](X x) { return one_hot({2, -1, 0}, 3, x[0], x[1], 0); }},
    {"GatherNd", {{3, 2, 2}}, [](X x) { return gather_nd(x[0], places({2, 1, 0, 0, 2, 1}, {3, 2})); }},
    {"GatherNd", {{3, 2}}, [](X x) { return gather_nd(x[0], places({2, 0, 2, 2}, {2, 2, 1})); }},
    {"ScatterNd", {{3, 2}}, [](X x) { return scatter_nd(places({2, 1, 0, 0, 2, 1}, {3, 2}), x[0], {3, 2, 2}); }},
    {"TensorScatterUpdate",
     {{4, 2}, {3, 2}},
     [](X x) { return scatter_update(x[0], places({1, 3, 1}, {3, 1}), x[1]); }},
    {"DynamicStitch", {{3, 2}, {1, 2, 2}}, stitched},
    {"Unique", {{3}}, [](X x) { return unique(gather(x[0], {1, 1, 0, 2, 1})).values; }},
};

}  // namespace
}  // namespace symgrad::test
