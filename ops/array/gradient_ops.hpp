// Array ops that only gradient rules and the exporter build.
#pragma once

#include "../../autodiff/graph/output.hpp"

namespace symgrad::detail {

/// For each of `values`, the first place in the ascending vector `sorted` whose element is not less. As int64.
Output lower_bound(const Output& sorted, const Output& values);

const OpDef& strided_slice_op();
const OpDef& strided_slice_grad_op();

}  // namespace symgrad::detail
