#include "assign_rows.hpp"

#include <algorithm>
#include <array>

#include "../../autodiff/compiler/copy_ops.hpp"
#include "../../autodiff/graph/engine.hpp"
#include "../../autodiff/graph/node_data.hpp"
#include "../../autodiff/runtime/storage.hpp"
#include "../array/indices.hpp"
#include "../op_table.hpp"
#include "slice_write.hpp"

namespace symgrad {
namespace detail {
namespace {

enum class RowWrite { replace, add, subtract };

// How many leading axes of the variable are flattened for the indices. It is 1 unless `assign_slices` made the node.
int index_depth(const NodeContext& c) {
  const Attrs& attrs = c.node_data().attrs;
  return std::ranges::count(attrs, "depth", &Attr::name) > 0 ? static_cast<int>(c.attr<std::int64_t>("depth")) : 1;
}

void infer_row_write(InferContext& c) {
  c.require_rank_at_least(0, index_depth(c));
  Extents wanted = c.shape(1);
  wanted.append(c.shape(0), index_depth(c));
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
  return with_element(dtype, []<class T>(T) {
    if constexpr (std::signed_integral<T>) return &write_row<std::make_unsigned_t<T>>;
    if constexpr (!std::signed_integral<T>) return &write_row<std::conditional_t<sizeof(T) == 1, std::uint8_t, T>>;
  });
}

VariableStorage* packed_variable(const Task& task) {
  return written_storage(task, 0) != nullptr && written_storage(task, 0)->is_packed() ? written_storage(task, 0)
                                                                                      : nullptr;
}

/// Input 1 says which rows of input 0 change, and input 2 has a row for each, or one number for all.
class RowWriter {
 public:
  RowWriter(const PrepareContext& c, RowWrite how)
      : count(c.shape(1).elements()),
        how_(how),
        limit_(product(c.shape(0), 0, index_depth(c))),
        length_(product(c.shape(0), index_depth(c), c.shape(0).rank())),
        bytes_(length_ * size_of(c.dtype(0))),
        step_(c.shape(2).rank() == 0 ? 0 : 1),
        index_dtype_(c.dtype(1)),
        write_(row_writer(c.dtype(0))) {}

  double cost() const { return static_cast<double>(count * (10 + length_)); }
  std::int64_t row_bytes() const { return bytes_; }
  std::int64_t index(const Task& task, std::int64_t i) const { return index_at(task.input(1), index_dtype_, i); }

  void check_indices(const Task& task) const {
    for (std::int64_t i = 0; i < count; ++i) require_index(task, "indices", i, index(task, i), limit_);
  }

  /// Writes to the rows of `packed` if it is not null, and otherwise to those at `dense`.
  void write(const Task& task, const VariableStorage* packed, std::byte* dense) const {
    for (std::int64_t i = 0; i < count; ++i) {
      std::byte* row = packed != nullptr ? packed->find(index(task, i)) : dense + index(task, i) * bytes_;
      write_(how_, row, task.input(2) + i * step_ * bytes_, length_, step_);
    }
  }

  std::int64_t count;

 private:
  RowWrite how_;
  std::int64_t limit_, length_, bytes_, step_;
  DType index_dtype_;
  decltype(&write_row<float>) write_;
};

void prepare_row_write(PrepareContext& c, RowWrite how) {
  const RowWriter writer(c, how);
  c.check([=](const Task& task) {
    writer.check_indices(task);
    // Adding a row to packed storage fills it with the background and changes no value, so it may precede the commit.
    if (VariableStorage* packed = packed_variable(task)) packed->reserve_rows();
    VariableStorage* packed = packed_variable(task);
    for (std::int64_t i = 0; packed != nullptr && i < writer.count; ++i) packed->touch(writer.index(task, i));
  });
  c.serial(writer.cost(), [=](const Task& task) {
    const VariableStorage* storage = written_storage(task, 0);
    writer.write(task, packed_variable(task), storage != nullptr ? storage->data() : task.output(0));
  });
}

void prepare_early_row_write(PrepareContext& c, RowWrite how) {
  prepare_first_input(c);
  const RowWriter writer(c, how);
  c.serial(writer.cost(), [writer, is_in_place = is_in_place(c)](const Task& task) {
    writer.check_indices(task);
    const auto write = [&] { writer.write(task, nullptr, task.output(0)); };
    const VariableStorage* storage = is_in_place ? written_storage(task, 0) : nullptr;
    if (storage == nullptr) return write();
    const auto row_at = [&](std::int64_t i) { return writer.index(task, i); };
    storage->undo_log()->change_rows(writer.count, writer.row_bytes(), row_at, write);
  });
}

OpDef row_op(const char* name, RowWrite how, void (*prepare)(PrepareContext&, RowWrite), const Engine& engine) {
  const std::string arguments = "ref: T, indices: Tindices, updates: T -> output_ref: T; Tindices: index";
  return {.name = name,
          .signature = (how == RowWrite::replace ? arguments : arguments + ", T: number").c_str(),
          .infer = infer_row_write,
          .prepare = [=](PrepareContext& c) { prepare(c, how); },
          .pure = false,
          .engine = engine};
}

const OpDef& early_row_write_op(RowWrite how) {
  const auto make = [](const char* name, RowWrite each) {
    return row_op(name, each, prepare_early_row_write,
                  {.updates_first_input = true, .logs_changes = true, .takes_short_floats = true});
  };
  static const std::array ops = {make("EarlyScatterUpdate", RowWrite::replace), make("EarlyScatterAdd", RowWrite::add),
                                 make("EarlyScatterSub", RowWrite::subtract)};
  return ops[static_cast<int>(how)];
}

const OpDef& row_write_op(RowWrite how) {
  const auto make = [](const char* name, RowWrite each) {
    const Writes writes = {.variables = [](const NodeContext&) { return 1; },
                           .first_packed = 0,
                           .is_sparse = true,
                           .keeps_other_rows = true,
                           .early_form = &early_row_write_op(each)};
    return row_op(name, each, prepare_row_write, {.writes = writes});
  };
  static const std::array ops = {make("ScatterUpdate", RowWrite::replace), make("ScatterAdd", RowWrite::add),
                                 make("ScatterSub", RowWrite::subtract)};
  return ops[static_cast<int>(how)];
}

// Packed storage knows only rows along axis 0, so this op needs a dense variable.
const OpDef& slice_write_op() {
  const auto with_depth = [](OpDef op, const char* name) {
    op.name = name;
    op.attrs = {required_attr<std::int64_t>("depth")};
    return op;
  };
  static const OpDef early = with_depth(early_row_write_op(RowWrite::replace), "EarlySliceUpdate");
  const Writes writes = {.variables = [](const NodeContext&) { return 1; }, .is_sparse = true, .early_form = &early};
  static const OpDef op =
      with_depth(row_op("", RowWrite::replace, prepare_row_write, {.writes = writes}), "SliceUpdate");
  return op;
}

}  // namespace

Output assign_slices(const Output& variable, int depth, const Output& numbers, const Output& slices) {
  return apply_op(slice_write_op(), {variable, numbers, slices}, {{"depth", std::int64_t{depth}}})[0];
}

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
