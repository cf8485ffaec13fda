#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;

Tensor places(const std::vector<int>& values, const Shape& shape) { return Tensor::from(values, shape); }

Output sliced(X x) { return slice(x[0], {Slice{.step = -2}, new_axis, -1, Slice{1}}); }

Output slice_gradient(X x) { return gradients(square(sliced(x)), x)[0]; }

Output stitched(X x) { return dynamic_stitch({{4, 0, 4}, places({0, 2}, {1, 2})}, x); }

Output filled_rows(X x) {
  const Tensor coordinates = Tensor::from<std::int64_t>({3, 1, 0, 2, 3, 0}, {3, 2});
  return op_named("SparseFillEmptyRows", {coordinates, x[0], {5, 3}, x[1]}).node().outputs()[1];
}

const AddSamples imported = {
    {"IdentityN", {{2}, {3}}, [](X x) { return op_named("IdentityN", x).node().outputs()[1]; }},
    {"PlaceholderWithDefault",
     {{2, 3}},
     [](X x) { return op_named("PlaceholderWithDefault", x, {{"shape", Shape{any, 3}}}); }},
    {"SpaceToBatchND",
     {{2, 3, 2, 2}},
     [](X x) { return op_named("SpaceToBatchND", {x[0], {2, 3}, places({1, 0, 0, 1}, {2, 2})}); }},
    {"BatchToSpaceND",
     {{4, 3, 2}},
     [](X x) { return op_named("BatchToSpaceND", {x[0], {2}, places({1, 2}, {1, 2})}); }},
    {"SparseFillEmptyRows", {{3}, {}}, filled_rows},
};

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
