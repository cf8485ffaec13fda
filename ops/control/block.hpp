// Nodes that change no value, but only how it is differentiated or when it is computed.
#pragma once

#include "../../autodiff/graph/body.hpp"

namespace symgrad::detail {

/// The results of its body on its inputs. The compiler inlines it; the gradient rule inlines it again.
const OpDef& recompute_op();

/// Its last input, `y`. Before that come the `xs` and then the captures of its body, which takes the gradient of the
/// output and the output, and gives the gradients of the `xs` in as many parts as the attr "counts" says.
const OpDef& custom_gradient_op();

/// `value`, but not before all of `earlier` have been computed. What is built on it merges with nothing built on
/// `value` itself.
Output after(const Output& value, const Outputs& earlier);

}  // namespace symgrad::detail
