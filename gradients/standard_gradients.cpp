#include "backpropagate.hpp"

namespace symgrad {
namespace detail {

// One for each file in rules/. A rule uses ops that have rules, so any gradient can be differentiated again.
void add_elementwise_gradients(GradientRegistry& registry);
void add_activation_gradients(GradientRegistry& registry);
void add_special_gradients(GradientRegistry& registry);
void add_array_gradients(GradientRegistry& registry);
void add_slice_gradients(GradientRegistry& registry);
void add_imported_gradients(GradientRegistry& registry);
void add_reduce_gradients(GradientRegistry& registry);
void add_order_gradients(GradientRegistry& registry);
void add_random_gradients(GradientRegistry& registry);
void add_linalg_gradients(GradientRegistry& registry);
void add_matmul_gradients(GradientRegistry& registry);
void add_spectral_gradients(GradientRegistry& registry);
void add_matrix_function_gradients(GradientRegistry& registry);
void add_segment_gradients(GradientRegistry& registry);
void add_softmax_gradients(GradientRegistry& registry);
void add_window_gradients(GradientRegistry& registry);
void add_layer_gradients(GradientRegistry& registry);
void add_control_gradients(GradientRegistry& registry);
void add_scan_gradients(GradientRegistry& registry);

namespace {

GradientRegistry make_standard_gradients() {
  GradientRegistry registry;
  add_elementwise_gradients(registry);
  add_activation_gradients(registry);
  add_special_gradients(registry);
  add_array_gradients(registry);
  add_slice_gradients(registry);
  add_imported_gradients(registry);
  add_reduce_gradients(registry);
  add_order_gradients(registry);
  add_random_gradients(registry);
  add_linalg_gradients(registry);
  add_matmul_gradients(registry);
  add_spectral_gradients(registry);
  add_matrix_function_gradients(registry);
  add_segment_gradients(registry);
  add_softmax_gradients(registry);
  add_window_gradients(registry);
  add_layer_gradients(registry);
  add_control_gradients(registry);
  add_scan_gradients(registry);
  for (const char* op : {"Placeholder", "Const", "VariableV2"}) registry.add_non_differentiable(op);
  // No gradient flows through a write to a variable.
  for (const char* op : {"Assign", "AssignAdd", "AssignSub", "ScatterUpdate", "ScatterAdd", "ScatterSub",
                         "ZeroInitializer", "ApplyUpdate", "SparseApplyUpdate", "NoOp"}) {
    registry.add_non_differentiable(op);
  }
  registry.mark_as_standard();
  return registry;
}

}  // namespace

const GradientRegistry& registry_or_standard(const GradientRegistry* registry) {
  static const GradientRegistry standard = make_standard_gradients();
  return registry != nullptr ? *registry : standard;
}

}  // namespace detail

GradientRegistry standard_gradients() { return detail::registry_or_standard(nullptr); }

}  // namespace symgrad
