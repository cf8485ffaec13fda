#include "cases.hpp"

#include <array>

namespace regions {
namespace {

using sg::Output;
using sg::Outputs;

const sg::ReduceOptions each_row = {.axes = {-1}, .keep_dims = true};

Output softmax_from(const Output& shifted) {
  const Output e = sg::exp(shifted);
  return e / sg::reduce_sum(e, each_row);
}

Output softmax(const Outputs& in) { return softmax_from(in[0] - sg::reduce_max(in[0], each_row)); }

Output softmax_with_stop(const Outputs& in) {
  return softmax_from(in[0] - sg::stop_gradient(sg::reduce_max(in[0], each_row)));
}

Output standardized(const Output& x, const sg::ReduceOptions& over) {
  const Output centred = x - sg::reduce_mean(x, over);
  return centred * sg::rsqrt(sg::reduce_mean(sg::square(centred), over) + epsilon);
}

Output rms_norm(const Outputs& in) {
  return in[0] * sg::rsqrt(sg::reduce_mean(sg::square(in[0]), each_row) + epsilon) * in[1];
}

// x is [samples, channels, height, width].
Output group_norm_first(const Outputs& in, std::int64_t groups) {
  const sg::Shape s = in[0].shape();
  const Output grouped = sg::reshape(in[0], {s[0], groups, s[1] / groups, s[2], s[3]});
  const Output normal = sg::reshape(standardized(grouped, {.axes = {2, 3, 4}, .keep_dims = true}), s);
  return normal * sg::reshape(in[1], {s[1], 1, 1}) + sg::reshape(in[2], {s[1], 1, 1});
}

// x is [samples, height, width, channels].
Output group_norm_last(const Outputs& in, std::int64_t groups) {
  const sg::Shape s = in[0].shape();
  const Output grouped = sg::reshape(in[0], {s[0], s[1], s[2], groups, s[3] / groups});
  return sg::reshape(standardized(grouped, {.axes = {1, 2, 4}, .keep_dims = true}), s) * in[1] + in[2];
}

}  // namespace

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  const auto add = [&](std::string name, const std::vector<sg::Shape>& shapes, const Function& written_out,
                       const std::variant<Function, HandWritten>& opponent) {
    for (int axis = 0; axis < shapes[0].rank(); ++axis) {
      name += fmt::format("{}{}", axis == 0 ? '/' : 'x', shapes[0][axis]);
    }
    cases.push_back({name, shapes, written_out, opponent});
  };

  const Function library_softmax = [](const Outputs& in) { return sg::softmax(in[0]); };
  for (const sg::Shape& x : {sg::Shape{4096, 10}, sg::Shape{512, 128}, sg::Shape{256, 1000}, sg::Shape{32, 32000}}) {
    add("softmax", {x}, softmax, library_softmax);
    add("softmax_stop", {x}, softmax_with_stop, library_softmax);
  }

  for (const sg::Shape& x : {sg::Shape{1024, 64}, sg::Shape{256, 256}, sg::Shape{1024, 768}, sg::Shape{128, 4096}}) {
    add("rms_norm", {x, {x[1]}}, rms_norm, HandWritten{Norm::rms});
  }

  using Sizes = std::array<std::int64_t, 4>;
  for (const Sizes& sizes : {Sizes{8, 32, 16, 8}, Sizes{16, 64, 32, 32}, Sizes{16, 256, 8, 32}}) {
    const std::int64_t samples = sizes[0], channels = sizes[1], side = sizes[2], groups = sizes[3];
    const Function first = [groups](const Outputs& in) { return group_norm_first(in, groups); };
    const Function last = [groups](const Outputs& in) { return group_norm_last(in, groups); };
    const sg::Shape vector = {channels};
    add("group_norm_first", {{samples, channels, side, side}, vector, vector}, first,
        HandWritten{Norm::channels_first, side * side, groups});
    add("group_norm_last", {{samples, side, side, channels}, vector, vector}, last,
        HandWritten{Norm::channels_last, side * side, groups});
  }
  return cases;
}

}  // namespace regions
