// Batch, group, instance and local response normalisation.
#include "../../../../ops/array/pad.hpp"
#include "../../../../ops/array/slice.hpp"
#include "../../../../ops/nn/channel_norms.hpp"
#include "adapters.hpp"

namespace symgrad::detail::onnx_import {
namespace {

double epsilon_of(const OnnxNode& n) { return n.number("epsilon", 1e-5F); }

Output import_batch_norm(OnnxNode& n) {
  const bool trains = n.flag("training_mode");
  if (!n.flag("spatial", true)) fail("statistics for each position, with spatial = 0, are not supported");
  for (int i = trains ? 3 : 1; i < n.output_count(); ++i) {
    if (n.has_output(i)) fail("output {} is not supported: training needs training_mode, of opset 14 or later", i);
  }
  const Output x = rank_of(n[0]) == 1 ? expand_dims(n[0], 1) : channels_last(n[0]);
  const auto like_input = [&](const Output& y) { return rank_of(n[0]) == 1 ? squeeze(y, {1}) : channels_first(y); };
  const auto in = [&](int input) { return cast(n[input], x.dtype()); };
  if (!trains) return like_input(batch_norm(x, in(1), in(2), in(3), in(4), {epsilon_of(n)}));
  const auto [y, batch] = normalized_in_batch(x, in(1), in(2), epsilon_of(n));
  const double momentum = n.number("momentum", 0.9F);
  n.set(1, n[3] * momentum + cast(batch.mean, n[3].dtype()) * (1 - momentum));
  n.set(2, n[4] * momentum + cast(batch.variance, n[4].dtype()) * (1 - momentum));
  return like_input(y);
}

// `gain` and `bias` have an element for each group.
Output normalized_groups(const OnnxNode& n, const Output& x, std::int64_t groups) {
  if (groups < 1) fail("it cannot have {} groups", groups);
  const Output images = channels_last(x);
  const Input width = x.shape()[1] == any ? Input(floor_div(dim(x, 1), groups)) : Input(x.shape()[1] / groups);
  return channels_first(group_norm(images, groups, repeat(n[1], width), repeat(n[2], width), {epsilon_of(n)}));
}

// PyTorch writes a group norm as an instance norm of a reshape to [batch, groups, rest], which would force a
// channels-first layout. Returns the images before such a reshape.
std::optional<Output> images_in_groups(const Output& x) {
  if (x.node().op_type() != "Reshape" || rank_of(x) != 3) return {};
  const Output images = x.node().inputs()[0];
  if (rank_of(images) < 3 || !(type_of(images).shape[0] == type_of(x).shape[0])) return {};
  const std::int64_t channels = images.shape()[1];
  return channels > 0 && x.shape()[1] > 0 && channels % x.shape()[1] == 0 ? std::optional(images) : std::nullopt;
}

Output import_instance_norm(OnnxNode& n) {
  const std::optional<Output> images = images_in_groups(n[0]);
  if (images && n.known().is_imported(Handles::node(n[0].node())) && n.known().bypass(n[0], {*images})) {
    const std::int64_t groups = n[0].shape()[1];
    const Input rest = product_of({images->shape()[1] / groups, product_of(dims_of(*images, 2))});
    return reshape(normalized_groups(n, *images, groups), {dim(*images, 0), groups, rest});
  }
  return channels_first(instance_norm(channels_last(n[0]), n[1], n[2], {epsilon_of(n)}));
}

Output import_group_norm(OnnxNode& n) {
  if (n.opset() < 21) return normalized_groups(n, n[0], n.integer("num_groups"));
  return channels_first(group_norm(channels_last(n[0]), n.integer("num_groups"), n[1], n[2], {epsilon_of(n)}));
}

Output import_local_response_norm(OnnxNode& n) {
  constexpr std::int64_t most_size = 1024;
  const std::int64_t size = n.integer("size");
  if (size < 1 || size > most_size) fail("size must be from 1 to {}, not {}", most_size, size);
  const Output x = channels_last(n[0]);
  std::vector<std::array<std::int64_t, 2>> paddings(rank_of(x));
  paddings.back() = {(size - 1) / 2, size / 2};
  const Output squares = pad(square(x), paddings);
  std::vector<Input> start(rank_of(x), 0);
  Outputs terms;
  for (std::int64_t i = 0; i < size; ++i) {
    start.back() = i;
    terms.push_back(block(squares, start, dims_of(x)));
  }
  const double weight = n.number("alpha", 1e-4F) / static_cast<double>(size);
  return channels_first(x * pow(n.number("bias", 1) + weight * add_n(terms), -n.number("beta", 0.75)));
}

constexpr Adapter norm_table[] = {
    {"BatchNormalization", import_batch_norm, 5, "epsilon momentum spatial training_mode", 7, {}, {0, 3, 4}},
    {"GroupNormalization", import_group_norm, 3, "epsilon num_groups stash_type", 18},
    {"InstanceNormalization", import_instance_norm, 3, "epsilon", 6},
    {"LRN", import_local_response_norm, 1, "alpha beta bias size", 1},
};

}  // namespace

Adapters norm_adapters() { return norm_table; }

}  // namespace symgrad::detail::onnx_import
