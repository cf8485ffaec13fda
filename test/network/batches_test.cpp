#include <map>

#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

std::vector<std::int64_t> epoch_of(BatchOrder order, std::int64_t epoch) {
  std::vector<std::int64_t> all;
  for (std::int64_t i = 0; i < order.steps_per_epoch(); ++i)
    std::ranges::copy(order.indices(epoch * order.steps_per_epoch() + i), std::back_inserter(all));
  return all;
}

TEST_CASE("each epoch has every example once, in an order that follows from the seed and the epoch") {
  BatchOrder order(50, {.size = 8, .seed = 1});
  CHECK(order.steps_per_epoch() == 7);
  const std::vector<std::int64_t> plain = epoch_of({50, {.size = 8, .shuffle = false}}, 3);
  CHECK(std::ranges::is_sorted(plain));
  const std::vector<std::int64_t> third = epoch_of(order, 2);
  CHECK(std::ranges::is_permutation(third, plain));
  CHECK(third != epoch_of(order, 1));
  CHECK(third != epoch_of({50, {.size = 8, .seed = 2}}, 2));
  CHECK(order.indices(6).size() == 2);
  CHECK(epoch_of(order, 2) == third);
  CHECK(epoch_of({50, {.size = 8, .drop_remainder = true}}, 1).size() == 48);
}

TEST_CASE("every order is as likely as any other") {
  std::map<std::vector<std::int64_t>, int> counts;
  for (int epoch = 0; epoch < 6000; ++epoch) ++counts[epoch_of({3, {.size = 3}}, epoch)];
  CHECK(counts.size() == 6);
  for (const auto& [order, count] : counts) CHECK(std::abs(count - 1000) < 120);
}

TEST_CASE("the shares of a batch make up the whole") {
  for (const int step : {0, 1}) {
    std::vector<std::int64_t> joined;
    for (const int share : {0, 1, 2})
      std::ranges::copy(BatchOrder(10, {.size = 8, .share = share, .shares = 3}).indices(step),
                        std::back_inserter(joined));
    CHECK(std::ranges::equal(joined, BatchOrder(10, {.size = 8}).indices(step)));
  }
}

TEST_CASE("batches keep the rows of their arrays together") {
  const std::vector<int> labels = {0, 1, 2, 3, 4};
  const Tensor pairs = Tensor::from<float>({0, 0, 1, -1, 2, -2, 3, -3, 4, -4}, {5, 2});
  const std::vector<Tensor> batch = Batches({labels, pairs}, {.size = 3}).at(3);
  const Doubles chosen = doubles(batch[0]);
  CHECK(batch[1].shape() == Shape{2, 2});
  CHECK(doubles(batch[1]) == Doubles{chosen[0], -chosen[0], chosen[1], -chosen[1]});

  CHECK_ERROR(Batches({labels, std::vector<int>(4)}, {.size = 1}), InvalidArgument, this_line(), "4 rows");
  CHECK_ERROR(Batches({labels}, {.size = 0}), InvalidArgument, "size");
  CHECK_ERROR(Batches({labels}, {.size = 6, .drop_remainder = true}), InvalidArgument, "drop_remainder");
  CHECK_ERROR(Batches({std::vector<int>()}, {.size = 1}), InvalidArgument, "no examples");
  CHECK_ERROR(Batches({labels}, {.size = 1}).at(-1), InvalidArgument, "-1");
}

}  // namespace
}  // namespace symgrad::test
