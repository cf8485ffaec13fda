#include "reserved_op_names.hpp"

#include <string>

#include "../ops/op_table.hpp"

namespace symgrad::detail {

bool is_reserved_op_name(std::string_view name) {
  // No new op joins this list.
  constexpr std::string_view names =
      " Abs Acos Acosh Add AddN AddV2 After All Any ApplyUpdate ArgMax ArgMin Asin Asinh Assign AssignAdd AssignSub "
      "Atan Atan2 Atanh Attention AttentionGrad AvgPool AvgPoolGrad BatchMatMulV2 BatchToSpaceND BiasAdd BiasAddGrad "
      "BroadcastTo Cast Ceil Checked CheckedShape Cholesky ClipByValue ConcatV2 Const Conv2D Conv2DBackpropFilter "
      "Conv2DBackpropInput Cos Cosh Cumprod Cumsum CustomGradient DepthwiseConv2dNative "
      "DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput Digamma Div DivNoNan DynamicStitch "
      "Einsum Elu EluGrad Equal Erf Erfc Exp ExpandDims Expm1 Fill Floor FloorDiv FloorMod GatherNd GatherV2 Gelu "
      "GeluErf GeluErfGrad GeluGrad Greater GreaterEqual Identity IdentityN If Inv IsFinite IsInf IsNan L2Loss "
      "LeakyRelu LeakyReluGrad Less LessEqual Lgamma LinearRecurrence Log Log1p LogMatrixDeterminant LogSoftmax "
      "LogicalAnd LogicalNot LogicalOr LowerBound MatMul MatrixBandPart MatrixDeterminant MatrixDiagPartV3 "
      "MatrixInverse MatrixSolve MatrixTriangularSolve Max MaxPool MaxPoolGrad MaxPoolGradGrad Maximum Mean Min "
      "Minimum Mod Mul MulNoNan Neg NoOp NotEqual OneHot OnesLike Pack Pad PadV2 Placeholder Polygamma Pow Prod "
      "RandomStandardNormal RandomUniform Range Rank RealDiv Reciprocal ReciprocalGrad Recompute Relu Relu6 Relu6Grad "
      "ReluGrad Reshape ReverseV2 Rint Round Rsqrt RsqrtGrad Scan ScatterAdd ScatterNd ScatterSub ScatterUpdate "
      "SegmentMax SegmentMean SegmentMin SegmentSum Select SelectV2 Selu SeluGrad Shape Sigmoid SigmoidGrad Sign Silu "
      "SiluGrad Sin Sinh Size Slice Softmax SoftmaxCrossEntropyWithLogits Softplus SoftplusGrad Softsign SoftsignGrad "
      "SpaceToBatchND SparseApplyUpdate SparseFillEmptyRows SparseReshape SparseSegmentMean SparseSegmentMeanGrad "
      "SparseSegmentMeanGradV2 SparseSegmentMeanWithNumSegments SparseSegmentSqrtN SparseSegmentSqrtNGrad "
      "SparseSegmentSqrtNGradV2 SparseSegmentSqrtNWithNumSegments SparseSegmentSum SparseSegmentSumGrad "
      "SparseSegmentSumGradV2 SparseSegmentSumWithNumSegments SparseSoftmaxCrossEntropyWithLogits Split SplitV Sqrt "
      "SqrtGrad Square SquaredDifference Squeeze Standardize StandardizeGrad StopGradient StridedSlice "
      "StridedSliceGrad Sub Sum SumToShape Tan Tanh TanhGrad TensorScatterUpdate Tile TopKV2 Transpose TruncateDiv "
      "TruncateMod TruncatedNormal Unique Unpack UnsortedSegmentSum VariableV2 Where While Xdivy Xlog1py Xlogy "
      "ZeroInitializer ZeroProduct ZerosLike ";
  return names.find(' ' + std::string(name) + ' ') != std::string_view::npos;
}

bool shadows_standard_op(const OpDef& op) {
  const OpDef* standard = standard_ops().find(op.name);
  return standard != nullptr && standard != &op;
}

}  // namespace symgrad::detail
