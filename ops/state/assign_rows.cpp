#include "assign_rows.hpp"

#include <array>

#include "../../autodiff/graph/engine.hpp"
#include "../../autodiff/runtime/storage.hpp"
#include "../array/indices.hpp"
#include "../op_table.hpp"

namespace symgrad {
namespace detail {
namespace {

enum class RowWrite { replace, add, subtract };

void infer_row_write(InferContext& c) {
  c.require_rank_at_least(0, 1);
  Extents wanted = c.shape(1);
  wanted.append(c.shape(0), 1);
  if (c.rank(2) > 0) c.same(c.shape(2), wanted, "the shapes of the rows and of their places");
  c.set(0, c.shape(0));
}

// Integers wrap around, which only unsigned arithmetic promises.
template <class T>
void write_row(RowWrite how, std::byte* row, const std::byte* given, std::int64_t length, std::int64_t step) {
  T* to = reinterpret_cast<T*>(row);
  const T* from = reinterpret_cast<const T*>(given);
  for (std::int64_t i = 0; i < length; ++i) {
    const T value = from[i * step];
    to[i] = how == RowWrite::replace ? value : static_cast<T>(how == RowWrite::add ? to[i] + value : to[i] - value);
  }
}

auto row_writer(DType dtype) {
  if (is_float(dtype)) return dtype == DType::float32 ? &write_row<float> : &write_row<double>;
  if (size_of(dtype) == 1) return &write_row<std::uint8_t>;
  return dtype == DType::int32 ? &write_row<std::uint32_t> : &write_row<std::uint64_t>;
}

VariableStorage* packed_variable(const Task& task) {
  return written_storage(task, 0) != nullptr && written_storage(task, 0)->is_packed() ? written_storage(task, 0)
                                                                                      : nullptr;
}

void prepare_row_write(PrepareContext& c, RowWrite how) {
  const std::int64_t count = c.shape(1).elements();
  const std::int64_t limit = c.shape(0)[0];
  const std::int64_t length = product(c.shape(0), 1, c.shape(0).rank());
  const std::int64_t bytes = length * size_of(c.dtype(0));
  const std::int64_t step = c.shape(2).rank() == 0 ? 0 : 1;
  const DType index_dtype = c.dtype(1);
  c.check([=](const Task& task) {
    for (std::int64_t i = 0; i < count; ++i) {
      require_index(task, "indices", i, index_at(task.input(1), index_dtype, i), limit);
    }
    // Storing a row as its background changes no value, so it may come before the commit.
    if (VariableStorage* packed = packed_variable(task)) packed->reserve_rows();
    VariableStorage* packed = packed_variable(task);
    for (std::int64_t i = 0; packed != nullptr && i < count; ++i)
      packed->touch(index_at(task.input(1), index_dtype, i));
  });
  c.serial(static_cast<double>(count * (10 + length)), [=, write = row_writer(c.dtype(0))](const Task& task) {
    const VariableStorage* packed = packed_variable(task);
    std::byte* dense = written_storage(task, 0) != nullptr ? written_storage(task, 0)->data() : task.output(0);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t index = index_at(task.input(1), index_dtype, i);
      std::byte* row = packed != nullptr ? packed->find(index) : dense + index * bytes;
      write(how, row, task.input(2) + i * step * bytes, length, step);
    }
  });
}

const OpDef& row_write_op(RowWrite how) {
  const auto make = [](const char* name, RowWrite each) {
    const std::string arguments = "ref: T, indices: Tindices, updates: T -> output_ref: T; Tindices: index";
    return OpDef{.name = name,
                 .signature = (each == RowWrite::replace ? arguments : arguments + ", T: number").c_str(),
                 .infer = infer_row_write,
                 .prepare = [each](PrepareContext& c) { prepare_row_write(c, each); },
                 .pure = false,
                 .engine = Engine{.writes = {.variables = [](const NodeContext&) { return 1; },
                                             .first_packed = 0,
                                             .is_sparse = true,
                                             .keeps_other_rows = true}}};
  };
  static const std::array ops = {make("ScatterUpdate", RowWrite::replace), make("ScatterAdd", RowWrite::add),
                                 make("ScatterSub", RowWrite::subtract)};
  return ops[static_cast<int>(how)];
}

}  // namespace

void add_assign_rows_ops(OpTable& ops) {
  for (const RowWrite how : {RowWrite::replace, RowWrite::add, RowWrite::subtract}) ops.add(row_write_op(how));
}

}  // namespace detail

Output assign_rows(const Variable& variable, Input indices, Input rows) {
  return apply_op(detail::row_write_op(detail::RowWrite::replace), {variable, indices, rows})[0];
}

Output assign_add_rows(const Variable& variable, Input indices, Input rows) {
  return apply_op(detail::row_write_op(detail::RowWrite::add), {variable, indices, rows})[0];
}

Output assign_sub_rows(const Variable& variable, Input indices, Input rows) {
  return apply_op(detail::row_write_op(detail::RowWrite::subtract), {variable, indices, rows})[0];
}

}  // namespace symgrad
