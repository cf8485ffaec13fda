// Nodes that change no value, but only how it is differentiated or when it is computed.
#pragma once

#include "../../autodiff/graph/body.hpp"

namespace symgrad::detail {

/// Gives the results of its body on its inputs. The compiler inlines it; the gradient rule inlines it again.
const OpDef& recompute_op();

/// Passes on its last input, `y`. Before that come the `xs`, and then the captures of its gradient rule. That rule is a
/// body, which takes the output's gradient and the output, and gives the gradients of the `xs`. The attr "counts" says
/// how many results belong to each.
const OpDef& custom_gradient_op();

/// Returns `value`, scheduled after all of `earlier`. Nodes built on the result are never merged with those built on
/// `value` itself.
Output after(const Output& value, const Outputs& earlier);

}  // namespace symgrad::detail
