// Every function that has no overloads can be a value: `auto f = sg::tanh`, or a std::function with all its parameters.
#include "check.hpp"

namespace program {
namespace {

template <class Result, class... Parameters>
constexpr int parameters_of(Result (*)(Parameters...)) {
  return sizeof...(Parameters);
}

template <class... Functions>
constexpr bool all_take(int parameters, Functions... functions) {
  return ((parameters_of(functions) == parameters) && ...);
}

template <class... Functions>
constexpr bool are_functions(Functions...) {
  return (std::is_function_v<std::remove_pointer_t<Functions>> && ...);
}

static_assert(all_take(0, sg::available_cores, sg::init::glorot_normal, sg::init::glorot_uniform, sg::init::he_normal,
                       sg::init::he_uniform, sg::init::zeros, sg::instruction_set, sg::standard_gradients));
static_assert(all_take(
    1, sg::abs, sg::acos, sg::acosh, sg::add_n, sg::argwhere, sg::asin, sg::asinh, sg::atan, sg::atanh,
    sg::broadcast_inputs, sg::ceil, sg::cholesky, sg::cos, sg::cosh, sg::debug::load_tensor_from_event,
    sg::debug::load_tensor_from_event_file, sg::debug::reconstruct_non_debug_graph_def, sg::debug::to_string,
    sg::determinant, sg::diagonal_matrix, sg::digamma, sg::element_count, sg::elu, sg::erf, sg::erfc, sg::exp,
    sg::expm1, sg::floor, sg::gelu, sg::gelu_erf, sg::gradient_of_expansion, sg::identity, sg::init::constant,
    sg::init::normal, sg::init::truncated_normal, sg::inverse, sg::is_finite, sg::is_float, sg::is_inf, sg::is_nan,
    sg::l2_loss, sg::lgamma, sg::log, sg::log1p, sg::log_determinant, sg::log_softmax, sg::logical_not,
    sg::matrix_transpose, sg::ones_like, sg::plain_kernel, sg::read_graph_def, sg::read_idx, sg::reciprocal, sg::relu,
    sg::relu6, sg::round, sg::rsqrt, sg::same_as_input, sg::selu, sg::shape_of, sg::sigmoid, sg::sign, sg::silu,
    sg::sin, sg::sinh, sg::size_of, sg::softmax, sg::softplus, sg::softsign, sg::sqrt, sg::square, sg::stop_gradient,
    sg::tan, sg::tanh, sg::to_extents, sg::to_json, sg::to_shape, sg::trace, sg::unique, sg::zeros_like));
static_assert(all_take(
    2, sg::absolute_error, sg::argmax, sg::argmin, sg::assign, sg::assign_add, sg::assign_sub, sg::atan2, sg::avg_pool,
    sg::bias_add, sg::broadcast_to, sg::clip_by_global_norm, sg::clip_by_norm, sg::concat, sg::debug::has_inf_or_nan,
    sg::diagonal, sg::dim, sg::divide_no_nan, sg::dropout, sg::dynamic_stitch, sg::einsum, sg::equal, sg::expand_dims,
    sg::fill, sg::floor_div, sg::floor_mod, sg::gather_nd, sg::init::uniform, sg::leaky_relu, sg::logical_and,
    sg::logical_or, sg::max_pool, sg::maximum, sg::mean_absolute_error, sg::mean_squared_error, sg::minimum,
    sg::moments, sg::multiply_no_nan, sg::norm, sg::not_equal, sg::polygamma, sg::pow, sg::product, sg::read_npy,
    sg::read_safetensors, sg::recompute, sg::reduce_all, sg::reduce_any, sg::reduce_logsumexp, sg::reduce_max,
    sg::reduce_mean, sg::reduce_min, sg::reduce_prod, sg::reduce_sum, sg::reshape, sg::reverse,
    sg::schedule::cosine_decay, sg::schedule::exponential_decay, sg::schedule::polynomial_decay, sg::segment_max,
    sg::segment_mean, sg::segment_min, sg::segment_sum, sg::sigmoid_cross_entropy, sg::softmax_cross_entropy,
    sg::sparse_softmax_cross_entropy, sg::squared_difference, sg::squared_error, sg::squeeze, sg::stack,
    sg::standardize, sg::sum_to_shape, sg::tile, sg::top_k, sg::transpose, sg::unstack, sg::with_effects,
    sg::write_graph_def, sg::write_npy, sg::write_safetensors, sg::xdivy, sg::xlog1py, sg::xlogy, sg::zero_product));
static_assert(all_take(3, sg::assign_add_rows, sg::assign_rows, sg::assign_sub_rows, sg::band_part, sg::block, sg::cond,
                       sg::conv2d, sg::cumprod, sg::cumsum, sg::custom_gradient, sg::debug::add_debug_tensor_watch,
                       sg::depthwise_conv2d, sg::eye, sg::hessian, sg::huber_loss, sg::jacobian, sg::matmul, sg::range,
                       sg::scan, sg::scatter_nd, sg::scatter_update, sg::schedule::piecewise_constant,
                       sg::schedule::warm_up, sg::solve, sg::split, sg::split_sizes, sg::triangular_solve,
                       sg::unsorted_segment_sum, sg::where));
static_assert(all_take(4, sg::attention, sg::gather, sg::hvp, sg::jvp, sg::layer_norm, sg::per_example_gradients,
                       sg::sparse_segment_mean_grad_v2, sg::sparse_segment_sqrt_n_grad_v2,
                       sg::sparse_segment_sum_grad_v2, sg::while_loop));
static_assert(all_take(5, sg::one_hot));

// These end with a Location, which a program leaves out.
static_assert(are_functions(sg::check_gradient, sg::count_step, sg::debug::first_non_finite, sg::debug::watch_graph,
                            sg::debug::watch_graph_with_blacklists, sg::global_norm, sg::global_step, sg::group,
                            sg::import_graph_def, sg::random_normal, sg::random_uniform, sg::restore_checkpoint,
                            sg::save_checkpoint, sg::to_graph_def, sg::truncated_normal, sg::value_after,
                            sg::zero_initializer));

}  // namespace
}  // namespace program
