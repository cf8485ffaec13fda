// Seeded kernels, built directly in the loop IR. SYMGRAD_TEST_SEEDS=FIRST,END runs other seeds than the usual ones.
#include <cstring>
#include <symgrad/autodiff/cpu/float_mode.hpp>
#include <symgrad/autodiff/graph/add_node.hpp>
#include <symgrad/autodiff/graph/core_ops.hpp>
#include <symgrad/autodiff/loops/builder.hpp>
#include <symgrad/ops/elementwise/map_ops.hpp>
#include <symgrad/ops/op_table.hpp>

#include "support/emitter.hpp"
#include "support/numbers.hpp"
#include "support/seeds.hpp"

namespace symgrad::test {
namespace {

using detail::MapInstruction;
using detail::Word;
using detail::loops::Ref;

constexpr std::int64_t row_length = 96;
constexpr std::int64_t input_rows = 8;

struct TypedOp {
  MapInstruction instruction;
  std::vector<DType> operands;
  DType result;
};

// Each elementwise op for each dtype that it has a loop for, and each cast.
const std::vector<TypedOp>& all_ops() {
  static const std::vector<TypedOp> ops = [] {
    std::vector<TypedOp> found;
    const auto graph = detail::make_unnamed_graph();
    for (const DType dtype : detail::all_dtypes) {
      for (const DType to : detail::all_dtypes) found.push_back({detail::cast_instruction(dtype, to), {dtype}, to});
      if (detail::is_short_float(dtype)) continue;
      found.push_back({detail::map_instruction("SelectV2", dtype), {DType::boolean, dtype, dtype}, dtype});
      if (is_float(dtype))
        found.push_back({detail::map_instruction("MultiplyAdd", dtype), {dtype, dtype, dtype}, dtype});
      const Output x = detail::Handles::wrap(*graph, detail::add_argument(*graph, {dtype}));
      for (const auto& [name, op] : detail::standard_ops().all()) {
        const int arity = op->signature.repeats(1) ? 1 : 2;
        if (!op->engine->map || !op->signature.repeats(arity) || name == "Cast") continue;
        if (!op->signature.input_at(0, arity).allows(dtype)) continue;
        const Output y = apply_op(*op, Outputs(arity, x))[0];
        const MapInstruction instruction = op->engine->map(NodeContext(*detail::Handles::value(y).node));
        if (instruction.loop != nullptr) found.push_back({instruction, std::vector(arity, dtype), y.dtype()});
      }
    }
    return found;
  }();
  return ops;
}

/// Argument `dtype_index` has the inputs of that dtype. Then come the output, and three counts.
class KernelMaker {
 public:
  static constexpr int output_argument = detail::dtype_count;

  struct Stored {
    DType dtype;
    std::int64_t offset;
  };

  explicit KernelMaker(unsigned seed) : random_(seed), is_narrow_(seed % 4 == 0), has_calls_(seed % 3 == 0) {
    std::vector<Ref> values;
    block(values, 3);
  }

  detail::loops::Builder code;
  std::vector<Stored> stored;
  std::int64_t output_bytes = 0;

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  Ref count() {
    return below(2) == 0 ? code.argument(output_argument + 1 + below(3)) : code.index(below(row_length - 8));
  }
  bool is_allowed(DType dtype) const { return !is_narrow_ || size_of(dtype) < 8; }

  Ref load(DType dtype) {
    const Ref start = code.argument(detail::dtype_index(dtype));
    return code.load(dtype, code.advance(start, (below(input_rows) * row_length + below(8)) * size_of(dtype)));
  }

  // Old values are picked as often as new ones, so many more are alive than there are registers.
  Ref pick(std::vector<Ref>& values, DType dtype) {
    for (int attempt = 0; attempt < 12 && !values.empty(); ++attempt) {
      if (const Ref value = values[below(values.size())]; code[value].dtype == dtype) return value;
    }
    return values.emplace_back(below(4) == 0 ? code.number(dtype, below(3)) : load(dtype));
  }

  void compute(std::vector<Ref>& values, int count, bool is_in_lanes) {
    while (count > 0) {
      const TypedOp& op = all_ops()[below(all_ops().size())];
      if (!is_allowed(op.result) || !is_allowed(op.operands.back())) continue;
      if (op.instruction.trace == nullptr && has_emitter() && (is_in_lanes || !has_calls_)) continue;
      std::vector<Ref> operands;
      for (const DType dtype : op.operands) operands.push_back(pick(values, dtype));
      values.push_back(code.map(op.instruction, op.result, operands));
      --count;
    }
  }

  void store(Ref value) {
    stored.push_back({code[value].dtype, output_bytes});
    code.store(code.advance(code.argument(output_argument), output_bytes), value);
    output_bytes += row_length * 8;
  }

  void store_most(const std::vector<Ref>& values, std::size_t first) {
    for (std::size_t i = first; i < values.size(); ++i) {
      if (below(3) > 0) store(values[i]);
    }
  }

  void lanes(std::vector<Ref>& outer) {
    std::vector<Ref> values = outer;
    const std::size_t first = values.size();
    code.begin_lanes(count());
    for (const DType dtype : detail::all_dtypes) {
      for (int i = 0; is_allowed(dtype) && i < 2; ++i) values.push_back(load(dtype));
    }
    compute(values, below(2) == 0 ? 6 : 90, true);
    for (int i = below(4); i > 0; --i) {
      const Ref term = pick(values, is_narrow_ || below(2) == 0 ? DType::float32 : DType::float64);
      outer.push_back(code.fold(static_cast<detail::Reducer>(below(4)), term));
    }
    store_most(values, first);
    code.end_lanes();
  }

  void loop(std::vector<Ref>& outer, int depth) {
    std::vector<Ref> carries;
    for (int i = below(2) == 0 ? 3 : 40; i > 0; --i) carries.push_back(outer[below(outer.size())]);
    const Ref counter =
        code.begin_loop(below(2) == 0 ? code.index(below(4)) : code.argument(output_argument + 1), carries);
    std::vector<Ref> values = outer;
    values.insert(values.end(), carries.begin(), carries.end());
    if (below(4) == 0) code.leave_unless(code.to_index(pick(values, DType::boolean)));
    if (!is_narrow_)
      values.push_back(code.from_index(
          code.multiply(code.shift_right(counter, below(2)), code.to_index(pick(values, DType::int32)))));
    block(values, below(2) == 0 ? 0 : depth - 1);
    for (Ref& carry : carries) carry = pick(values, code[carry].dtype);
    const Ref taken = code.end_loop(carries);
    outer.insert(outer.end(), carries.begin(), carries.end());
    store(code.from_index(taken));
  }

  void block(std::vector<Ref>& values, int depth) {
    const std::size_t first = values.size();
    compute(values, below(2) == 0 ? 5 : 70, false);
    for (int i = 0; depth > 0 && i < 2; ++i) {
      below(2) == 0 ? lanes(values) : loop(values, depth);
      if (has_calls_ && below(2) == 0) code.call("host");
      compute(values, 5, false);
    }
    store_most(values, first);
  }

  std::mt19937 random_;
  bool is_narrow_;  // No value has 8 bytes, so vectors have more lanes.
  bool has_calls_;
};

struct CountingHost final : detail::loops::Host {
  void call(std::int64_t function) override { calls.push_back(function); }
  [[noreturn]] void refuse(std::int64_t failure, std::int64_t index) override { throw std::pair(failure, index); }

  std::vector<std::int64_t> calls;
};

Tensor inputs_for(std::mt19937& random, DType dtype) {
  const Doubles edges = {0,     -0.0,   1,   -1,    0.5,  88.5,     -87.2,     709.5, -740,
                         1e-40, 1e-310, 3e9, -3e19, 1e30, INFINITY, -INFINITY, NAN};
  const bool is_signed = is_float(dtype) || detail::is_index(dtype);
  Doubles values = doubles(
      random_tensor(random, DType::float64, {(input_rows + 1) * row_length}, is_signed ? -4 : 0, is_signed ? 4 : 2));
  for (double& value : values) {
    if (is_float(dtype) && random() % 8 == 0) value = edges[random() % edges.size()];
    if (detail::is_index(dtype) && random() % 8 == 0) value *= dtype == DType::int32 ? 5e8 : 2e18;
    if (!is_signed) value = std::floor(value * (dtype == DType::uint8 ? 127 : 1));
  }
  return tensor_of(dtype, values, {values.size()});
}

std::vector<std::byte> run(const detail::loops::CompiledKernel& kernel, std::vector<Word> arguments, std::int64_t bytes,
                           CountingHost& host) {
  std::vector<std::byte> output(bytes, std::byte{0x55});
  arguments[KernelMaker::output_argument] = reinterpret_cast<Word>(output.data());
  const detail::Memory frame = detail::allocate(kernel.frame_bytes() + 1);
  kernel.run(arguments.data(), frame.get(), &host);
  return output;
}

// Which of two NaNs an instruction passes on depends on the order of its operands, which compilers may change.
bool is_same(const std::byte* a, const std::byte* b, DType dtype) {
  return detail::with_element(dtype, [&]<class T>(T) {
    if constexpr (is_float(dtype_of<T>)) {
      const auto is_nan = [](const std::byte* x) {
        return std::isnan(static_cast<double>(*reinterpret_cast<const T*>(x)));
      };
      if (is_nan(a) && is_nan(b)) return true;
    }
    return std::memcmp(a, b, sizeof(T)) == 0;
  });
}

TEST_CASE("the emitter and the interpreter give the same bits for random kernels") {
  const detail::FloatMode mode;
  for (const unsigned seed : seeds(300)) {
    INFO("seed " << seed);
    KernelMaker made(seed);
    const detail::loops::Kernel kernel = made.code.finish();
    const detail::loops::CompiledKernel emitted(kernel, true);
    const detail::loops::CompiledKernel interpreted(kernel, false);
    REQUIRE((emitted.is_emitted() || !has_emitter()));
    std::mt19937 random(seed);
    std::vector<Tensor> inputs;
    std::vector<Word> arguments;
    for (const DType dtype : detail::all_dtypes) {
      arguments.push_back(reinterpret_cast<Word>(detail::bytes_of(inputs.emplace_back(inputs_for(random, dtype)))));
    }
    arguments.insert(arguments.end(), {0, random() % 4, random() % 40, random() % (row_length - 8)});
    CountingHost hosts[2];
    const std::vector<std::byte> got = run(emitted, arguments, made.output_bytes, hosts[0]);
    const std::vector<std::byte> wanted = run(interpreted, arguments, made.output_bytes, hosts[1]);
    CHECK(hosts[0].calls == hosts[1].calls);
    for (const auto& [dtype, offset] : made.stored) {
      if (std::memcmp(&got[offset], &wanted[offset], row_length * 8) == 0) continue;
      for (std::int64_t at = offset; at < offset + row_length * 8; at += size_of(dtype)) {
        if (!is_same(&got[at], &wanted[at], dtype))
          FAIL(to_string(dtype) << " at byte " << offset << " + " << at - offset);
      }
    }
  }
}

TEST_CASE("a check stops a kernel with its number and its index") {
  detail::loops::Builder code;
  const Ref counter = code.begin_loop(code.index(10));
  code.call("host");
  code.check(code.add(counter, code.argument(0)), code.index(5), 7);
  code.end_loop();
  const detail::loops::CompiledKernel kernel(code.finish(), GENERATE(true, false));
  const detail::Memory frame = detail::allocate(kernel.frame_bytes() + 1);
  for (const auto& [start, calls, index] : {std::tuple(2, 4, 5), {-1, 1, -1}}) {
    CountingHost host;
    const auto argument = static_cast<Word>(start);
    try {
      kernel.run(&argument, frame.get(), &host);
      FAIL("it ran to its end");
    } catch (const std::pair<std::int64_t, std::int64_t>& failure) {
      CHECK(failure == std::pair<std::int64_t, std::int64_t>(7, index));
    }
    CHECK(std::ssize(host.calls) == calls);
  }
}

}  // namespace
}  // namespace symgrad::test
