#include "feed_pattern.hpp"

#include <algorithm>
#include <map>

namespace symgrad::detail {

void FeedPattern::match(std::span<const Value> feeds, std::span<const FedValue> fed) {
  is_exact_ = true;
  first_equal_.clear();
  first_one_ = -1;
  groups_.clear();
  for (std::size_t feed = 0; feed < feeds.size(); ++feed) {
    const Extents& declared = feeds[feed].type().shape;
    for (int axis = 0; axis < declared.size(); ++axis) {
      if (declared[axis].is_known()) continue;
      const std::int64_t extent = fed[feed].shape[axis];
      auto group = std::ranges::find(groups_, extent, &std::pair<std::int64_t, int>::first);
      if (group == groups_.end()) group = groups_.emplace(group, extent, static_cast<int>(first_equal_.size()));
      first_equal_.push_back(group->second);
      if (extent == 1) first_one_ = group->second;
    }
  }
  groups_.reserve(first_equal_.size());
}

bool FeedPattern::covers(const FeedPattern& other) const {
  if (is_exact_) return first_one_ == other.first_one_ && first_equal_ == other.first_equal_;
  for (std::size_t i = 0; i < first_equal_.size(); ++i) {
    if (other.first_equal_[i] != other.first_equal_[first_equal_[i]]) return false;
  }
  return true;
}

FeedPattern FeedPattern::shared_with(const FeedPattern& other) const {
  FeedPattern shared;
  std::map<std::pair<int, int>, int> first_of_both;
  for (int i = 0; i < std::ssize(first_equal_); ++i) {
    shared.first_equal_.push_back(first_of_both.try_emplace({first_equal_[i], other.first_equal_[i]}, i).first->second);
  }
  return shared;
}

std::vector<ValueType> FeedPattern::types_of(std::span<const Value> feeds) const {
  std::vector<Extent> chosen;
  std::vector<ValueType> types;
  for (const Value feed : feeds) {
    ValueType& type = types.emplace_back(ValueType{feed.type().dtype, feed.type().shape});
    for (Extent& extent : type.shape) {
      if (extent.is_known()) continue;
      const int place = static_cast<int>(chosen.size());
      const int first = first_equal_.empty() ? place : first_equal_[place];
      extent = first == first_one_ ? 1 : first < place ? chosen[first] : Extent::symbol(is_exact_);
      chosen.push_back(extent);
    }
    // A fed value that shapes were built on, such as a constant list of extents, is read again for each run.
    type.values.assign(feed.type().values.size(), Extent::opaque());
  }
  return types;
}

}  // namespace symgrad::detail
