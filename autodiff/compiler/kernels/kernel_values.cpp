#include "kernel_values.hpp"

#include <cstring>

#include "../../cpu/costs.hpp"
#include "../../cpu/dispatch.hpp"
#include "../../cpu/offsets.hpp"
#include "../../cpu/tiling.hpp"
#include "../../loops/joins.hpp"
#include "nest_tiles.hpp"

namespace symgrad::detail {
namespace {

using loops::none;
using std::int64_t;
using Id = KernelValues::Id;

bool is_row_major(const Shape& shape, const Dims& strides) {
  const Dims wanted = row_major_strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != wanted[axis]) return shape.elements() == 0;
  }
  return true;
}

int64_t place_of(int64_t number, const Shape& shape, const Dims& strides) {
  return offset_of(number, shape.dims(), shape.rank(), strides);
}

}  // namespace

KernelValues::KernelValues(int operands, bool is_static)
    : arguments(1 + operands), is_static_(is_static), layouts_{{Shape(), {}, 1}} {}

Ref KernelValues::argument_for(Word value) {
  arguments.push_back(value);
  return code.argument(static_cast<int>(arguments.size()) - 1);
}

Ref KernelValues::number(int64_t value) {
  return is_static_ || is_small_count(std::abs(value)) ? code.index(value) : argument_for(value);
}

int64_t KernelValues::reserve(int64_t bytes) { return std::exchange(local_bytes, local_bytes + padded_size(bytes)); }

KernelValues::Array KernelValues::new_array(DType dtype, const Shape& shape) {
  return {local(reserve(byte_size(dtype, shape))), row_major_strides(shape)};
}

Id KernelValues::add(Entry entry, const Shape& shape, const Dims& strides) {
  entry.layout = shape.rank() == 0 ? 0 : static_cast<int>(layouts_.size());
  if (shape.rank() > 0) layouts_.push_back({shape, strides, shape.elements()});
  entries_.push_back(entry);
  return static_cast<Id>(entries_.size()) - 1;
}

Id KernelValues::scalar(DType dtype, Ref value) {
  entries_.push_back({dtype, 0, static_cast<int>(scalars_.size()), none, true});
  scalars_.push_back(value);
  return static_cast<Id>(entries_.size()) - 1;
}

Id KernelValues::from_scalars(DType dtype, const Shape& shape, std::span<const Ref> elements) {
  const auto first = static_cast<int>(scalars_.size());
  scalars_.insert(scalars_.end(), elements.begin(), elements.end());
  return add({dtype, 0, first, none, true}, shape, row_major_strides(shape));
}

Id KernelValues::in_memory(DType dtype, const Shape& shape, const Array& array) {
  return add({dtype, 0, -1, array.address}, shape, array.strides);
}

Id KernelValues::constant(const Tensor& tensor) {
  const auto address = [&] { return argument_for(reinterpret_cast<Word>(bytes_of(tensor))); };
  if (!is_small_count(tensor.size())) {
    return in_memory(tensor.dtype(), tensor.shape(), {address(), row_major_strides(tensor.shape())});
  }
  List<Ref> refs;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    Word bits = 0;
    std::memcpy(&bits, bytes_of(tensor) + i * size_of(tensor.dtype()), size_of(tensor.dtype()));
    refs.push_back(code.constant(tensor.dtype(), bits));
  }
  const Id value = from_scalars(tensor.dtype(), tensor.shape(), refs);
  if (is_in_lanes) return value;
  if (tensor.size() > 1) entries_[value].address = address();
  entries_[value].is_scalars = tensor.size() == 1;
  return value;
}

Id KernelValues::blank(DType dtype, const Shape& shape, const Array& memory) {
  if (is_small_count(shape.elements())) return from_scalars(dtype, shape, List<Ref>(shape.elements(), none));
  return in_memory(dtype, shape, memory.address != none ? memory : new_array(dtype, shape));
}

Id KernelValues::capture(Id value) {
  const List<Ref> refs = is_small(value) ? elements(value) : List<Ref>();
  Entry entry = entries_[value];
  if (is_small(value)) entry.first_scalar = static_cast<int>(scalars_.size());
  scalars_.insert(scalars_.end(), refs.begin(), refs.end());
  return add(entry, shape(value), Dims(layouts_[entry.layout].strides));
}

bool KernelValues::is_stored_at(Id value, const Array& memory) const {
  const Layout& layout = layouts_[entries_[value].layout];
  for (int axis = 0; axis < layout.shape.rank(); ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] != memory.strides[axis]) return false;
  }
  return entries_[value].address == memory.address;
}

Ref KernelValues::element(Id value, int64_t number) {
  Entry& entry = entries_[value];
  const Layout& layout = layouts_[entry.layout];
  if (entry.first_scalar < 0) {
    entry.first_scalar = static_cast<int>(scalars_.size());
    scalars_.resize(scalars_.size() + layout.count, none);
  }
  Ref& held = scalars_[entry.first_scalar + number];
  if (held != none) return held;
  const int64_t offset = place_of(number, layout.shape, layout.strides) * size_of(entry.dtype);
  return held = code.load(entry.dtype, code.advance(entry.address, offset));
}

List<Ref> KernelValues::elements(Id value) {
  List<Ref> refs(count(value));
  for (int64_t i = 0; i < std::ssize(refs); ++i) refs[i] = element(value, i);
  return refs;
}

KernelValues::Array KernelValues::array(Id value) {
  Entry& entry = entries_[value];
  if (entry.address == none) {
    entry.address = new_array(entry.dtype, shape(value)).address;
    for (int64_t i = 0; i < count(value); ++i) {
      const Ref held = scalars_[entry.first_scalar + i];
      if (held != none) code.store(code.advance(entry.address, i * size_of(entry.dtype)), held);
    }
  }
  return {entry.address, layouts_[entry.layout].strides};
}

KernelValues::Array KernelValues::row_major(Id value) {
  const Array own = array(value);
  if (is_row_major(shape(value), own.strides)) return {own.address, row_major_strides(shape(value))};
  const Array made = new_array(dtype(value), shape(value));
  store(made, value);
  return made;
}

Dims KernelValues::strides_of(Id value) const { return layouts_[entries_[value].layout].strides; }

// A list of scalars is row-major, and so is the array that it spills to, so one set of strides serves both.
Id KernelValues::view(Id value, const Shape& shape, int64_t offset, const Dims& strides) {
  const Entry entry = entries_[value];
  const bool has_scalars = entry.first_scalar >= 0 && is_row_major(this->shape(value), strides_of(value));
  const bool picks = has_scalars && is_small_count(shape.elements());
  List<Ref> refs(picks ? shape.elements() : 0);
  for (int64_t i = 0; i < std::ssize(refs); ++i)
    refs[i] = scalars_[entry.first_scalar + offset + place_of(i, shape, strides)];
  if (picks && entry.is_scalars) return from_scalars(entry.dtype, shape, refs);
  const Id made =
      in_memory(entry.dtype, shape, {code.add(array(value).address, number(offset * size_of(entry.dtype))), strides});
  if (picks) entries_[made].first_scalar = static_cast<int>(scalars_.size());
  scalars_.insert(scalars_.end(), refs.begin(), refs.end());
  return made;
}

Id KernelValues::reshaped(Id value, const Shape& wanted) {
  const Shape own = shape(value);
  const Dims strides = strides_of(value);
  if (is_row_major(own, strides)) return view(value, wanted, 0, row_major_strides(wanted));
  Dims kept;
  int axis = 0;
  for (const int64_t extent : wanted) {
    while (extent != 1 && own[axis] == 1) ++axis;
    if (extent != 1 && own[axis] != extent) return reshaped(copy(value, {}), wanted);
    kept.push_back(extent == 1 ? 0 : strides[axis++]);
  }
  return view(value, wanted, 0, kept);
}

Id KernelValues::broadcast(Id value, const Shape& wanted) {
  return shape(value) == wanted ? value
                                : view(value, wanted, 0, broadcast_strides(shape(value), strides_of(value), wanted));
}

std::optional<int64_t> KernelValues::known_offset(Id value, const Starts& starts, const Shape& block) const {
  int64_t offset = 0;
  const Layout& layout = layouts_[entries_[value].layout];
  for (int axis = 0; axis < starts.size(); ++axis) {
    const std::optional<int64_t> start = code.known(starts[axis]);
    // A constant that is out of range has failed its check before it is used.
    if (!start || *start < 0 || *start > layout.shape[axis] - block[axis]) return {};
    offset += *start * layout.strides[axis];
  }
  return offset;
}

Ref KernelValues::address_of(const Array& array, DType dtype, const Starts& starts) {
  Ref address = array.address;
  for (int axis = 0; axis < starts.size(); ++axis) {
    if (code.known(starts[axis]) == 0) continue;
    address = code.add(address, code.multiply(starts[axis], number(array.strides[axis] * size_of(dtype))));
  }
  return address;
}

Id KernelValues::read(Id value, const Starts& starts, const Shape& wanted) {
  const std::optional<int64_t> offset = known_offset(value, starts, wanted);
  if (offset) return view(value, wanted, *offset, strides_of(value));
  const Array whole = array(value);
  return in_memory(dtype(value), wanted, {address_of(whole, dtype(value), starts), whole.strides});
}

Id KernelValues::copy(Id value, const Array& memory) {
  const Id made = blank(dtype(value), shape(value), memory);
  write(made, origin(shape(value).rank()), value);
  return made;
}

void KernelValues::write(Id target, const Starts& starts, Id block, bool adds) {
  const Shape part = shape(block);
  const std::optional<int64_t> offset = known_offset(target, starts, part);
  if (entries_[target].address == none && offset) {
    const Dims strides = strides_of(target);
    for (int64_t i = 0; i < count(block); ++i) {
      const Ref term = element(block, i);
      Ref& held = scalars_[entries_[target].first_scalar + *offset + place_of(i, part, strides)];
      held = adds ? code.join(Reducer::sum, held, term) : term;
    }
    return;
  }
  const Array whole = array(target);
  entries_[target].first_scalar = -1;
  entries_[target].is_scalars = false;
  store({address_of(whole, dtype(target), starts), whole.strides}, block, adds);
}

void KernelValues::store(const Array& to, Id value, bool adds) {
  const DType type = dtype(value);
  const Shape extents = shape(value);
  if (is_scalars(value) || count(value) <= costs::most_tiny_elements) {
    for (int64_t i = 0; i < count(value); ++i) {
      const Ref address = code.advance(to.address, place_of(i, extents, to.strides) * size_of(type));
      const Ref term = element(value, i);
      code.store(address, adds ? code.join(Reducer::sum, code.load(type, address), term) : term);
    }
    return;
  }
  const Array from = array(value);
  Nest nest = {extents.dims()};
  int term = nest.add_read({0, type, 0, from.strides});
  if (adds) {
    const InlineVector<int, 3> operands = {nest.add_read({0, type, 0, to.strides}), term};
    term = nest.add_term({Term::Source::map, type, 0, kernels<loops::Joins>().op(Reducer::sum, type), operands});
  }
  nest.accesses.push_back({0, type, 0, to.strides, term});
  nest.coalesce_axes();
  // A strided access is not vectorised: each element becomes a row.
  if (std::ranges::any_of(nest.accesses, NestTiles::is_buffered)) {
    nest.extents.push_back(1);
    for (Nest::Access& access : nest.accesses) access.strides.push_back(1);
  }
  List<Ref> addresses(nest.accesses.size(), to.address);
  addresses[0] = from.address;
  run_nest(nest, std::move(addresses));
}

void KernelValues::run_nest(const Nest& nest, List<Ref> addresses) {
  const auto elements = static_cast<double>(Shape::of(nest.extents).elements());
  cost += elements * (nest.element_cost() + costs::row_cost / static_cast<double>(nest.extents.back()));
  Nest looped = nest;
  while (looped.extents.size() > 1 && looped.extents[0] == 1) {
    looped.extents.erase(0);
    for (Nest::Access& access : looped.accesses) access.strides.erase(0);
  }
  List<Ref> extents;
  for (const int64_t extent : looped.extents) extents.push_back(number(extent));
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    addresses[i] = code.add(addresses[i], number(nest.accesses[i].offset * size_of(nest.accesses[i].dtype)));
  }
  build_nest(code, looped, extents, addresses, [this](int64_t bytes) { return number(bytes); });
}

}  // namespace symgrad::detail
