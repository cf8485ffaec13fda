#include "sweep.hpp"

#include <numeric>

#include "../../cpu/block_copy.hpp"
#include "../../cpu/costs.hpp"
#include "../../cpu/dispatch.hpp"
#include "../../graph/partial_sums.hpp"
#include "../../loops/compiled_kernel.hpp"
#include "nest_tiles.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;

/// The addresses of the tiles of one access.
struct Port {
  enum class Memory { input, output, workspace };

  Memory memory;
  int operand;
  int64_t offset;  // These two count bytes.
  Dims tile_steps;
  BlockCopy copy = nullptr;  // Set if the tiles go through a buffer. The rest is for that.
  int64_t buffer = 0;
  int64_t size = 0, row_stride = 0, column_stride = 0;

  std::byte* start(const Task& task) const {
    if (memory == Memory::input) return const_cast<std::byte*>(task.input(operand)) + offset;
    return memory == Memory::output ? task.output(operand) + offset : task.workspace(offset);
  }
};

/// One nest. Its kernel's arguments are the extents of a tile, the addresses of its ports, and then fixed numbers.
struct Sweep {
  const loops::CompiledKernel* kernel;
  Dims extents;
  NestTiles tiles;
  std::span<Port> ports;
  std::span<Word> arguments;
  bool has_buffers = false;
  int64_t first_tile = 0;  // Its first tile's number among the tiles of all nests.

  void run(const Task& task, std::byte* scratch, int64_t first, int64_t last) const;
  void copy_buffers(const Task& task, std::byte* scratch, const Dims& at, bool are_written) const;

  int64_t extent(const Dims& at, int axis) const {
    return std::min(tiles.sizes[axis], extents[axis] - at[axis] * tiles.sizes[axis]);
  }
  static std::byte* place(const Task& task, const Port& port, const Dims& at) {
    std::byte* address = port.start(task);
    for (int axis = 0; axis < at.size(); ++axis) address += at[axis] * port.tile_steps[axis];
    return address;
  }
  int64_t argument_bytes() const { return round_up(std::ssize(arguments) * int64_t{sizeof(Word)}, alignment); }
  std::byte* frame(std::byte* scratch) const { return scratch + argument_bytes(); }
  int64_t first_buffer() const { return argument_bytes() + round_up(kernel->frame_bytes(), alignment); }
};

void Sweep::copy_buffers(const Task& task, std::byte* scratch, const Dims& at, bool are_written) const {
  const int64_t columns = extent(at, at.size() - 1);
  const int64_t pitch = tiles.sizes.back();
  for (const Port& port : ports) {
    if (port.copy == nullptr || (port.memory != Port::Memory::input) != are_written) continue;
    const int64_t rows = port.row_stride == 0 ? 1 : extent(at, at.size() - 2);
    std::byte* array = place(task, port, at);
    std::byte* buffer = scratch + port.buffer;
    if (!are_written) {
      port.copy(buffer, array, {rows, columns, port.row_stride, port.column_stride, pitch});
    } else if (port.row_stride == 1) {
      port.copy(array, buffer, {columns, rows, 1, pitch, port.column_stride});
    } else {
      for (int64_t row = 0; row < rows; ++row) {
        port.copy(array + row * port.row_stride * port.size, buffer + row * pitch * port.size,
                  {columns, 1, 1, 1, port.column_stride});
      }
    }
  }
}

void Sweep::run(const Task& task, std::byte* scratch, int64_t first, int64_t last) const {
  auto* words = reinterpret_cast<Word*>(scratch);
  std::ranges::copy(arguments, words);
  if (tiles.count == 1 && !has_buffers) {
    for (Word* word = words + tiles.looped.size(); const Port& port : ports)
      *word++ = reinterpret_cast<Word>(port.start(task));
    return kernel->run(words, frame(scratch));
  }
  Dims at = Dims::filled(extents.size(), 0);
  for (int64_t rest = first, axis = at.size() - 1; rest > 0; rest /= tiles.counts[static_cast<int>(axis--)]) {
    at[static_cast<int>(axis)] = rest % tiles.counts[static_cast<int>(axis)];
  }
  for (int64_t tile = first; tile < last; ++tile) {
    Word* word = words;
    for (const int64_t axis : tiles.looped) *word++ = extent(at, static_cast<int>(axis));
    for (const Port& port : ports) {
      *word++ = reinterpret_cast<Word>(port.copy != nullptr ? scratch + port.buffer : place(task, port, at));
    }
    if (has_buffers) copy_buffers(task, scratch, at, false);
    kernel->run(words, frame(scratch));
    if (has_buffers) copy_buffers(task, scratch, at, true);
    for (int axis = at.size() - 1; axis >= 0 && ++at[axis] == tiles.counts[axis]; --axis) at[axis] = 0;
  }
}

/// A reduction that several tiles share.
struct Total {
  PartialSums parts;
  int64_t workspace;
  int output;
};

class SweepBuilder {
 public:
  SweepBuilder(PrepareContext& c, KeptKernels& kept) : c_(c), kept_(kept) {
    for (const Value input : c.node_data().inputs) {
      int64_t known = 1;
      for (const Extent extent : input.type().shape) known *= extent.is_known() ? extent.value() : 1;
      fixed_ = std::max(fixed_, known);
    }
  }

  Sweep build(Nest& nest) {
    const NestTiles tiles(nest);
    Sweep sweep = {nullptr, nest.extents, tiles, c_.array<Port>(nest.accesses.size())};
    compile(sweep, tiles.tile_of(nest));
    int64_t end = sweep.first_buffer();
    for (std::size_t i = 0; i < nest.accesses.size(); ++i) {
      Port& port = sweep.ports[i] = port_for(nest.accesses[i], tiles);
      if (port.copy == nullptr) continue;
      port.buffer = std::exchange(end, end + NestTiles::most_buffered * port.size);
      sweep.has_buffers = true;
    }
    scratch_bytes = std::max(scratch_bytes, end);
    return sweep;
  }

  int64_t scratch_bytes = 0;
  List<Total> totals;

 private:
  // A number that follows from the extents known in the graph is part of the code. Others are arguments, so that a new
  // batch size finds its code made.
  bool is_fixed(int64_t number) const { return fixed_ % number == 0; }

  void compile(Sweep& sweep, const Nest& tile) {
    loops::Builder code;
    List<Ref> refs;
    for (int i = 0; i < tile.extents.size() + std::ssize(tile.accesses); ++i) refs.push_back(code.argument(i));
    const int64_t columns = sweep.extents.back();
    const bool has_rows = sweep.extents.end()[-2] > 1;
    if (has_rows && sweep.tiles.counts.back() == 1 && is_fixed(columns))
      refs[tile.extents.size() - 1] = code.index(columns);
    List<Word> arguments(refs.size());
    std::ranges::copy(tile.extents, arguments.begin());
    const auto number = [&](int64_t bytes) {
      if (is_fixed(bytes / std::gcd(bytes, 8))) return code.index(bytes);
      arguments.push_back(bytes);
      return code.argument(static_cast<int>(arguments.size()) - 1);
    };
    const std::span<const Ref> all = refs;
    build_nest(code, tile, all.first(tile.extents.size()), all.subspan(tile.extents.size()), std::ref(number));
    sweep.kernel = kept_.compile(code, is_optimizing(c_));
    sweep.arguments = c_.array<Word>(arguments.size());
    std::ranges::copy(arguments, sweep.arguments.begin());
  }

  Port port_for(const Nest::Access& access, const NestTiles& tiles) {
    const int64_t size = size_of(access.dtype);
    Port port = {
        access.is_write() ? Port::Memory::output : Port::Memory::input, access.operand, access.offset * size, {}};
    for (int axis = 0; axis < tiles.sizes.size(); ++axis)
      port.tile_steps.push_back(tiles.sizes[axis] * access.strides[axis] * size);
    if (tiles.parts_of(access) > 1) {
      const PartialSums parts(access.dtype, tiles.parts_of(access), c_.output_shape(access.operand).elements(), 1,
                              *access.reducer);
      totals.push_back({parts, c_.workspace(parts.bytes()), access.operand});
      port.memory = Port::Memory::workspace;
      port.offset += totals.back().workspace;
      for (int64_t axis = tiles.sizes.size() - 1, part = 1; axis >= 0; --axis) {
        if (access.strides[static_cast<int>(axis)] != 0) continue;
        port.tile_steps[static_cast<int>(axis)] = parts.offset(part);
        part *= tiles.counts[static_cast<int>(axis)];
      }
    }
    if (NestTiles::is_buffered(access)) port.copy = kernels<CopyKernels>().for_size(size);
    port.size = size;
    port.row_stride = access.strides.end()[-2];
    port.column_stride = access.strides.back();
    return port;
  }

  PrepareContext& c_;
  KeptKernels& kept_;
  int64_t fixed_ = 1;
};

void add_total_stage(PrepareContext& c, const List<Total>& listed) {
  if (listed.empty()) return;
  const std::span<const Total*> totals = c.array<const Total*>(listed.size());
  int64_t most = 0;
  double cost = 0;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    totals[i] = new (c.array<std::byte>(sizeof(Total)).data()) Total(listed[i]);
    most = std::max(most, listed[i].parts.elements());
    cost += listed[i].parts.element_cost() * static_cast<double>(listed[i].parts.elements());
  }
  // Each task takes the same share of every total, in whole strips.
  constexpr int64_t strip = 64;
  const int64_t strips = ceil_div(most, strip);
  c.for_ranges(strips, cost / static_cast<double>(strips), [=](const Task& task, int64_t first, int64_t last) {
    for (const Total* total : totals) {
      const int64_t count = std::min(last * strip, total->parts.elements()) - first * strip;
      if (count <= 0) continue;
      std::byte* results = task.output(total->output) + total->parts.offset(0, first * strip);
      total->parts.add(results, task.workspace(total->workspace), first * strip, count);
    }
  });
}

}  // namespace

const loops::CompiledKernel* KeptKernels::compile(loops::Builder& code, bool may_emit) {
  std::shared_ptr<const loops::CompiledKernel> kernel = loops::CompiledKernel::of(code.finish(), may_emit);
  std::erase(kernels_, kernel);
  return kernels_.emplace_back(std::move(kernel)).get();
}

void KeptKernels::trim(std::size_t count) {
  if (kernels_.size() > count) kernels_.erase(kernels_.begin(), kernels_.end() - static_cast<std::ptrdiff_t>(count));
}

void prepare_nests(PrepareContext& c, std::span<Nest> nests, KeptKernels& kept) {
  if (nests.empty()) return;
  SweepBuilder builder(c, kept);
  auto* sweeps = reinterpret_cast<Sweep*>(c.array<std::byte>(nests.size() * sizeof(Sweep)).data());
  const Sweep* costliest = sweeps;
  int64_t tiles = 0;
  double cost = 0;
  for (Sweep* next = sweeps; Nest & nest : nests) {
    Sweep& sweep = *new (next++) Sweep(builder.build(nest));
    sweep.first_tile = std::exchange(tiles, tiles + sweep.tiles.count);
    const auto elements = static_cast<double>(Shape::of(nest.extents).elements());
    const double own = elements * (nest.element_cost() + costs::row_cost / static_cast<double>(nest.extents.back()));
    if (own > cost) costliest = &sweep;
    cost += own + costs::tile_cost * static_cast<double>(sweep.tiles.count);
  }
  const int64_t scratch = c.scratch(builder.scratch_bytes);
  c.for_ranges(tiles, cost / static_cast<double>(tiles),
               [scratch, all = std::span(sweeps, nests.size())](const Task& task, int64_t first, int64_t last) {
                 for (const Sweep& sweep : all) {
                   const int64_t start = std::max<int64_t>(first - sweep.first_tile, 0);
                   const int64_t end = std::min(last - sweep.first_tile, sweep.tiles.count);
                   if (start < end) sweep.run(task, task.scratch(scratch), start, end);
                 }
               });
  show_in_plan(c, costliest->kernel);
  add_total_stage(c, builder.totals);
}

void prepare_map(PrepareContext& c, const MapInstruction& op) {
  if (c.output_shape(0).elements() == 0) return;
  Nest nest = nest_of_map(c, op);
  prepare_nests(c, {&nest, 1}, c.state([] { return KeptKernels(); }));
}

void prepare_formula(PrepareContext& c, const Formula& formula, KeptKernels& kept) {
  if (c.output_shape(0).elements() == 0) return;
  Nest nest = nest_of_formula(c, formula);
  prepare_nests(c, {&nest, 1}, kept);
}

}  // namespace symgrad::detail
