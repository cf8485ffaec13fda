// Transposes sink through the ops between two layers, and change no result on the way.
#include <algorithm>
#include <numeric>
#include <symgrad/ops/array/views.hpp>

#include "support/numbers.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

/// A chain of ops on a transposed value, whose first extent is known only at run time.
class TransposedChain {
 public:
  explicit TransposedChain(unsigned seed) : random_(seed) {
    std::vector<std::int64_t> extents(2 + below(3));
    for (std::int64_t& extent : extents) extent = std::array{1, 2, 3, 4, 6}[below(5)];
    const Tensor value = random_tensor(random_, DType::float64, extents);
    if (below(2) == 0) extents[0] = any;
    input = graph.placeholder<double>("x", extents);
    feeds.push_back({input, value});
    result = shuffled(input);
    for (int steps = 1 + below(6); steps > 0 && result.shape().rank() > 0; --steps) result = step(result);
  }

  Graph graph;
  Output input, result;
  std::vector<Feed> feeds;

 private:
  int below(int end) { return static_cast<int>(random_() % static_cast<unsigned>(end)); }

  Output shuffled(const Output& x) {
    std::vector<int> order(x.shape().rank());
    std::iota(order.begin(), order.end(), 0);
    if (below(2) == 0 && order.size() > 2) {
      std::rotate(order.begin() + 1, order.end() - 1, order.end());
    } else {
      for (int i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[below(i + 1)]);
    }
    return transpose(x, order);
  }

  static std::vector<Input> extents_of(const Output& x) {
    std::vector<Input> extents;
    for (int axis = 0; axis < x.shape().rank(); ++axis) extents.emplace_back(dim(x, axis));
    return extents;
  }

  // It broadcasts to `x`, and lies in row-major order.
  Output partner(const Output& x, bool is_whole) {
    std::vector<Input> extents = extents_of(x);
    for (Input& extent : extents) extent = is_whole || below(2) == 0 ? extent : Input(1);
    if (!is_whole) extents.erase(extents.begin(), extents.begin() + below(x.shape().rank()));
    return reshape(sin(cast<double>(range(0, reduce_prod(ShapeInput(extents).output_in(graph))))), extents);
  }

  // A value of the same shape: the transpose of a cumsum, so that the passes cannot cancel the transpose.
  Output stored_otherwise(const Output& x) {
    const Output turned = shuffled(x);
    const std::vector<int> order = detail::permutation_of(detail::Handles::value(turned)).value();
    std::vector<int> back(order.size());
    for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
    return transpose(cumsum(turned, 0), back);
  }

  Output regrouped(const Output& x, int axis) {
    std::vector<Input> extents = extents_of(x);
    const std::int64_t extent = x.shape()[axis];
    if (extent != any && extent % 2 == 0 && extents.size() < 6 && below(2) == 0) {
      extents[axis] = extent / 2;
      extents.insert(extents.begin() + axis + below(2), 2);
    } else if (axis > 0) {
      extents[axis - 1] = below(2) == 0 ? Input(-1) : Input(dim(x, axis - 1) * dim(x, axis));
      extents.erase(extents.begin() + axis);
    }
    return reshape(x, extents);
  }

  Output step(const Output& x) {
    const int rank = x.shape().rank();
    const int axis = below(rank);
    std::vector<Subscript> subscripts(rank, Slice{});
    std::vector<std::array<std::int64_t, 2>> paddings(rank);
    std::vector<Input> numbers(rank, 1);
    switch (below(19)) {
      case 0:
        return tanh(x) * x;
      case 1:
        return x * partner(x, false);
      case 2:
        return partner(x, true) - x;
      case 3:
        return where(x > 0, x, broadcast_to(partner(x, false), shape_of(x)));
      case 4:
        return reduce_sum(x, {{axis}, below(2) == 0});
      case 5:
        return x - reduce_max(x, {{axis}, true});
      case 6:
        return concat({x, below(2) == 0 ? partner(x, true) : square(x)}, axis - rank * below(2));
      case 7:
        return split_sizes(concat({x, x}, axis), {1, -1}, axis)[1];
      case 8:
        subscripts[axis] = below(2) == 0 ? Slice{.step = -2} : Slice{.stop = 2};
        return slice(x, subscripts);
      case 9:
        paddings[axis] = {1, 2};
        return reverse(pad(x, paddings), {below(rank)});
      case 10:
        numbers[axis] = 2;
        return tile(x, numbers);
      case 11:
        return gather(x, std::vector<int>{0, 0}, axis);
      case 12:
        return rank < 6 ? expand_dims(x, axis + below(2)) : x;
      case 13:
        return regrouped(x, axis);
      case 14:
        return x * broadcast_to(partner(x, false), shape_of(x));
      case 15:
        return where(stored_otherwise(x) > 0, x, stored_otherwise(cos(x)));
      case 16:
        subscripts[axis] = Slice{.stop = 1};
        return concat({x, partner(x, true), stored_otherwise(slice(x, subscripts))}, axis);
      case 17:
        return stored_otherwise(broadcast_to(partner(x, false), shape_of(x))) + x;
      default:
        return shuffled(x);
    }
  }

  std::mt19937 random_;
};

TEST_CASE("ops on transposed values, and their gradients, give the same with and without the passes") {
  for (const unsigned seed : seeds(400)) {
    INFO("seed " << seed);
    const TransposedChain chain(seed);
    const Outputs fetches = {chain.result, gradients(sin(chain.result), {chain.input})[0]};
    const std::vector<Tensor> plain = Session(chain.graph, {.optimize = false}).run(chain.feeds, fetches);
    const std::vector<Tensor> optimized = Session(chain.graph).run(chain.feeds, fetches);
    for (std::size_t i = 0; i < fetches.size(); ++i) {
      REQUIRE(optimized[i].shape() == plain[i].shape());
      check_close(optimized[i], doubles(plain[i]), 1e-11, 1e-11);
    }
  }
}

}  // namespace
}  // namespace symgrad::test
