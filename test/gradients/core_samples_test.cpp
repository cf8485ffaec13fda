#include "samples.hpp"

namespace symgrad::test {
namespace {

using X = const Outputs&;

const AddSamples arrays = {
    {"Reshape", {{2, 6}}, [](X x) { return reshape(x[0], {dim(x[0], 1), -1}); }},
    {"ExpandDims", {{2, 3}}, [](X x) { return expand_dims(x[0], 1); }},
    {"BroadcastTo", {{3, 1}}, [](X x) { return broadcast_to(x[0], {2, 3, 4}); }},
    {"Fill", {{}}, [](X x) { return fill({2, 3}, x[0]); }},
    {"Transpose", {{2, 3, 4}}, [](X x) { return transpose(x[0], {1, 2, 0}); }},
    {"ConcatV2", {{2, 3}, {2, 1}}, [](X x) { return concat({x[0], x[1], x[0]}, -1); }},
    {"Pack", {{2, 3}, {2, 3}}, [](X x) { return stack(x, 1); }},
    {"Split", {{2, 6}}, [](X x) { return split(x[0], 3, 1)[1]; }},
    {"SplitV", {{5, 2}}, [](X x) { return split_sizes(x[0], {2, -1}, 0)[1]; }},
    {"Unpack", {{2, 3}}, [](X x) { return unstack(x[0], 1).at(2); }, {-2, 2}, false},
    {"GatherV2", {{4, 3}}, [](X x) { return gather(x[0], {3, 0, 3}) + gather(x[0], 1); }},
    {"GatherV2", {{2, 4, 3}}, [](X x) { return gather(x[0], Tensor::from<int>({3, 0, 3, 1}, {2, 2}), 1); }},
    {"GatherV2",
     {{2, 3, 4}},
     [](X x) {
       return op_named("GatherV2", {x[0], Tensor::from<int>({3, 0, 1, 1}, {2, 2}), 2},
                       {{"batch_dims", std::int64_t{1}}});
     }},
    {"Sum", {{2, 3, 4}}, [](X x) { return reduce_sum(x[0], {.axes = {0, -1}}); }},
    {"Mean", {{2, 3, 4}}, [](X x) { return reduce_mean(x[0], {.axes = {1}, .keep_dims = true}); }},
    {"Mean", {{2, 3}}, [](X x) { return reduce_mean(x[0]); }},
    {"SumToShape", {{2, 3, 4}}, [](X x) { return sum_to_shape(x[0], {3, 1}); }},
};

const AddSamples products = {
    {"MatMul", {{2, 3}, {3, 4}}, [](X x) { return matmul(x[0], x[1]); }},
    {"MatMul", {{3, 2}, {3, 4}}, [](X x) { return matmul(x[0], x[1], {true, false}); }},
    {"MatMul", {{2, 2, 3}, {4, 3}}, [](X x) { return matmul(x[0], x[1], {false, true}); }},
    {"MatMul", {{3, 2}, {4, 3}}, [](X x) { return matmul(x[0], x[1], {true, true}); }},
    {"BatchMatMulV2", {{2, 1, 2, 3}, {3, 3, 2}}, [](X x) { return matmul(x[0], x[1]); }},
    {"BatchMatMulV2", {{2, 3, 2}, {4, 3}}, [](X x) { return matmul(x[0], x[1], {true, true}); }},
    {"Softmax", {{3, 5}}, [](X x) { return softmax(x[0]); }},
    {"LogSoftmax", {{2, 2, 9}}, [](X x) { return log_softmax(x[0]); }},
    {"SparseSoftmaxCrossEntropyWithLogits",
     {{3, 5}},
     [](X x) { return sparse_softmax_cross_entropy(x[0], {4, 0, 2}); }},
};

GradientSample segment(const char* op, std::initializer_list<int> ids, std::optional<int> last = {}) {
  return {op, {{5, 3}}, [op, ids = std::vector(ids), last](X x) {
            Inputs inputs = {x[0], {4, 1, 4, 2, 1}, ids};
            if (last) inputs.push_back(*last);
            return op_named(op, inputs);
          }};
}

const AddSamples segments = {
    segment("SparseSegmentSum", {0, 0, 2, 2, 2}),
    segment("SparseSegmentMean", {0, 0, 2, 2, 2}),
    segment("SparseSegmentSqrtN", {0, 0, 2, 2, 2}),
    segment("SparseSegmentSumWithNumSegments", {0, 0, 2, 2, 2}, 4),
    segment("SparseSegmentMeanWithNumSegments", {0, 0, 2, 2, 2}, 4),
    segment("SparseSegmentSqrtNWithNumSegments", {0, 0, 2, 2, 2}, 4),
    segment("SparseSegmentSumGrad", {3, 0, 3, 2, 3}, 6),
    segment("SparseSegmentMeanGrad", {3, 0, 3, 2, 3}, 6),
    segment("SparseSegmentSqrtNGrad", {3, 0, 3, 2, 3}, 6),
    segment("SparseSegmentSumGradV2", {3, 0, 3, 2, 3}, 6),
    segment("SparseSegmentMeanGradV2", {3, 0, 3, 2, 3}, 6),
    segment("SparseSegmentSqrtNGradV2", {3, 0, 3, 2, 3}, 6),
    {"UnsortedSegmentSum", {{4, 2}}, [](X x) { return unsorted_segment_sum(x[0], {2, -1, 0, 2}, 4); }},
};

Output recurrent(X x) {
  const auto step = [&](X h, X input) {
    const Output next = tanh(matmul(h[0], x[2]) + input[0] + x[3]);
    return ScanResult{{next, h[1] + 1}, {next * x[3] * cast<double>(h[1])}};
  };
  const ScanResult result = scan(step, {x[0], 1}, {x[1]});
  return result.ys[0] + result.carry[0];
}

Output nested(X x) {
  const auto outer = [&](X carry, X row) {
    const auto inner = [&](X c, X element) { return ScanResult{{sigmoid(c[0] * element[0] + x[1] * carry[0])}, {}}; };
    return ScanResult{scan(inner, carry, row).carry, {}};
  };
  return scan(outer, {x[1]}, {x[0]}).carry[0];
}

Output with_table_and_dropout(X x) {
  const auto step = [&](X h, X ids) { return ScanResult{{dropout(h[0] * gather(x[0], ids[0]), 0.25) + h[0]}, {}}; };
  return scan(step, {x[1]}, {Tensor::from<int>({0, 3, 3, 3, 1, 0}, {3, 2})}).carry[0];
}

const AddSamples loops = {
    {"Scan", {{2, 3}, {4, 2, 3}, {3, 3}, {3}}, recurrent, {-1, 1}},
    {"Scan", {{2, 3}, {0, 2, 3}, {3, 3}, {3}}, [](X x) { return reduce_sum(recurrent(x)) + x[0]; }, {-1, 1}},
    {"Scan", {{3, 2}, {}}, nested},
    {"Scan", {{4, 3}, {2, 3}}, with_table_and_dropout, {-1, 1}},
};

}  // namespace
}  // namespace symgrad::test
