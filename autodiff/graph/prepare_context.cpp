#include "prepare_context.hpp"

#include <bit>

#include "../cpu/costs.hpp"
#include "context_access.hpp"

namespace symgrad {
namespace {

constexpr std::int64_t closure_block_bytes = 32 << 10;

}  // namespace

void* detail::ClosureArena::allocate(std::int64_t bytes) {
  bytes = round_up(bytes, alignof(std::max_align_t));
  if (used_ > 0 && used_ + bytes > blocks_[block_].capacity()) {
    ++block_;
    used_ = 0;
  }
  if (block_ == std::ssize(blocks_)) blocks_.emplace_back();
  if (used_ == 0) blocks_[block_].reserve(std::max(bytes, closure_block_bytes));
  used_ += bytes;
  return blocks_[block_].data() + used_ - bytes;
}

void detail::allow_parts(const PrepareContext& c) {
  Stage& stage = ContextAccess::setup(c).kernel->stages.back();
  const double worthwhile = stage.cost / static_cast<double>(stage.tasks) / costs::least_task_cost;
  stage.most_parts =
      static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(worthwhile, 1.0, costs::most_tasks))));
}

std::int64_t detail::range_length(std::int64_t count, double item_cost) {
  // An even number of tasks shares out well between few threads; a large one does between many.
  const double wanted = std::min(static_cast<double>(count) * item_cost / costs::least_task_cost, costs::most_tasks);
  const auto tasks = static_cast<std::int64_t>(wanted) / 2 * 2;
  return std::max<std::int64_t>(1, ceil_div(count, std::max<std::int64_t>(1, tasks)));
}

}  // namespace symgrad
