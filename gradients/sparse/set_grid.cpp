#include "set_grid.hpp"

#include <algorithm>
#include <functional>

namespace symgrad::detail::sparsity {

Dims grid_dims(const Extents& shape) {
  Dims dims;
  for (const Extent extent : shape) dims.push_back(extent.is_known() ? extent.value() : 1);
  return dims;
}

std::int64_t count_of(const Dims& dims, int first, int last) {
  std::int64_t count = 1;
  for (int axis = first; axis < std::min(last, dims.size()); ++axis) count *= dims[axis];
  return count;
}

Dims repeating_strides(const Dims& dims, int rank) {
  Dims strides = Dims::filled(rank - dims.size(), 0);
  for (int axis = 0; axis < dims.size(); ++axis) strides.push_back(dims[axis] == 1 ? 0 : count_of(dims, axis + 1));
  return strides;
}

SetGrid::SetGrid(const Dims& dims, Set everywhere)
    : dims_(dims), size_(count_of(dims)), fill_(size_ > 0 ? everywhere : always_zero) {
  while ((size_ - 1) >> root_shift_ >= fan) root_shift_ += level_bits;
}

SetGrid::SetGrid(const Dims& dims, std::span<const Set> sets) : SetGrid(dims, always_zero) {
  if (!sets.empty() && std::ranges::adjacent_find(sets, std::not_equal_to()) == sets.end()) fill_ = sets[0];
  for (std::int64_t first = 0; first < size_; first += fan) {
    const auto part = sets.subspan(first, std::min<std::int64_t>(fan, size_ - first));
    if (std::ranges::count(part, fill_) < std::ssize(part)) std::ranges::copy(part, writable_leaf(first));
  }
}

Set SetGrid::operator[](std::int64_t element) const {
  const Chunk* chunk = root_.get();
  for (int shift = root_shift_; shift > 0 && chunk != nullptr; shift -= level_bits) {
    chunk = chunk->children[element >> shift & (fan - 1)].get();
  }
  return chunk != nullptr ? chunk->sets[element & (fan - 1)] : fill_;
}

Set* SetGrid::writable_leaf(std::int64_t element) {
  ChunkPointer* place = &root_;
  for (int shift = root_shift_;; shift -= level_bits) {
    if (*place == nullptr) {
      *place = std::make_shared<Chunk>();
      (*place)->children.resize(shift > 0 ? fan : 0);
      (*place)->sets.fill(fill_);
    } else if (place->use_count() > 1) {
      *place = std::make_shared<Chunk>(**place);
    }
    if (shift == 0) return (*place)->sets.data();
    place = &(*place)->children[element >> shift & (fan - 1)];
  }
}

void SetGrid::assign(std::int64_t element, Set set) {
  if (set != (*this)[element]) writable_leaf(element)[element & (fan - 1)] = set;
}

std::vector<Set> SetGrid::all() const {
  std::vector<Set> sets(size_);
  for (std::int64_t i = 0; i < size_; ++i) sets[i] = (*this)[i];
  return sets;
}

SetGrid SetGrid::reshaped(const Dims& dims) const {
  SetGrid grid = *this;
  grid.dims_ = dims;
  return grid;
}

SetGrid SetGrid::strided(const Dims& dims, const Dims& strides, std::int64_t offset) const {
  if (is_uniform() || count_of(dims) == 1) return SetGrid(dims, (*this)[offset]);
  if (count_of(dims) == size_ && offset == 0 && strides == repeating_strides(dims, dims.size())) return reshaped(dims);
  std::vector<Set> sets;
  sets.reserve(count_of(dims));
  for_each_offset(dims, strides, offset, [&](std::int64_t element) { sets.push_back((*this)[element]); });
  return {dims, sets};
}

SetGrid SetGrid::spread(const Dims& dims, IndexSets& sets) const {
  if (dims == dims_) return *this;
  if (is_uniform()) return SetGrid(dims, fill_);
  const int surplus = dims_.size() - dims.size();
  Dims kept = dims_;
  Dims across = dims_;
  for (int axis = 0; axis < dims_.size(); ++axis) {
    (axis >= surplus && dims[axis - surplus] == dims_[axis] ? across : kept)[axis] = 1;
  }
  const Dims aligned(kept.begin() + std::max(surplus, 0), kept.end());
  if (count_of(across) == 1) return strided(dims, repeating_strides(aligned, dims.size()), 0);
  const Dims strides = repeating_strides(dims_, dims_.size());
  std::vector<Set> totals;
  std::vector<Set> terms;
  for_each_offset(kept, strides, 0, [&](std::int64_t first) {
    terms.clear();
    for_each_offset(across, strides, first, [&](std::int64_t element) { terms.push_back((*this)[element]); });
    totals.push_back(sets.join_all(terms));
  });
  return SetGrid(aligned, totals).spread(dims, sets);
}

SetGrid::ChunkPointer SetGrid::joined(const ChunkPointer& own, const ChunkPointer& other, Set other_fill,
                                      IndexSets& sets) const {
  if (own == other || (other == nullptr && other_fill == always_zero)) return own;
  if (own == nullptr && fill_ == always_zero) return other;
  const auto chunk = std::make_shared<Chunk>();
  const ChunkPointer none;
  chunk->children.resize((own != nullptr ? own : other)->children.size());
  for (int i = 0; i < fan; ++i) {
    if (chunk->children.empty()) {
      chunk->sets[i] = sets.join(own ? own->sets[i] : fill_, other ? other->sets[i] : other_fill);
    } else {
      chunk->children[i] = joined(own ? own->children[i] : none, other ? other->children[i] : none, other_fill, sets);
    }
  }
  return chunk;
}

SetGrid SetGrid::joined(const SetGrid& other, IndexSets& sets) const {
  SetGrid grid(dims_, sets.join(fill_, other.fill_));
  grid.root_ = joined(root_, other.root_, other.fill_, sets);
  return grid;
}

bool SetGrid::is_same(const ChunkPointer& a, const ChunkPointer& b) {
  if (a == b || a == nullptr || b == nullptr) return a == b;
  if (a->children.empty()) return a->sets == b->sets;
  return std::ranges::equal(a->children, b->children, [](const auto& m, const auto& n) { return is_same(m, n); });
}

bool SetGrid::is_same(const SetGrid& other) const {
  return dims_ == other.dims_ && fill_ == other.fill_ && is_same(root_, other.root_);
}

}  // namespace symgrad::detail::sparsity
