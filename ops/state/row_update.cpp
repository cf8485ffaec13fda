#include "row_update.hpp"

#include <array>
#include <cstring>

#include "../../autodiff/cpu/dispatch.hpp"
#include "../../autodiff/cpu/finite.hpp"
#include "../../autodiff/runtime/inspect/guards.hpp"
#include "../../autodiff/runtime/storage.hpp"
#include "../segment/segment_parts.hpp"
#include "formula_analysis.hpp"

namespace symgrad::detail {
namespace {

using std::int64_t;
using Rows = std::array<std::byte*, most_updated_variables>;

constexpr int64_t prefetch_distance = 6;
constexpr int64_t summed_bytes = 12 << 10;  // How much of the gradient is summed at a time. It stays in the L1 cache.

struct Setup {
  const CompiledFormula* formula;
  int variables, first_slot;
  int indices_input;
  DType dtype, index_dtype;  // `dtype` is that of the gradient and the slots.
  int64_t table_rows, width, given_rows;
  RowSumLoop add_terms = nullptr;  // If set, it computes the gradient, `summed_rows` at a time, into scratch at `sums`.
  int64_t summed_rows = 0, sums = 0;
  int64_t buffers = 0;                     // In scratch: one for each array that the formula reads or writes.
  int64_t facts = 0;                       // In scratch, one for each term of the formula.
  const NodeData* dry_run_node = nullptr;  // If set, results are only checked for inf and NaN. Errors name this node.
};

/// What the step will do to the rows that have no gradient, as the check stage found.
struct UntouchedRows {
  // True if they may change the variable, so that the whole table must be visited.
  bool visits_all;
  alignas(8) std::byte backgrounds[most_updated_variables][8];  // The slots' backgrounds after the step.
};

/// Runs the formula on one row at a time.
class RowUpdater {
 public:
  RowUpdater(const Setup& setup, const Task& task)
      : s_(setup),
        task_(task),
        size_(size_of(setup.dtype)),
        indices_(task.input(setup.indices_input)),
        runner_(*setup.formula, task, task.scratch()) {
    for (int i = 0; i < s_.variables; ++i) {
      VariableStorage* storage = written_storage(task, i);
      packed_[i] = storage != nullptr && storage->is_packed() ? storage : nullptr;
      dense_[i] = storage != nullptr ? storage->data() : task.output(i);
      sizes_[i] = s_.formula->element_size(i);
    }
  }

  VariableStorage* packed(int variable) const { return packed_[variable]; }
  int64_t given(int64_t i) const { return index_at(indices_, s_.index_dtype, i); }

  bool is_given(int64_t row) const {
    return with_index(s_.index_dtype, [&]<class Index>(Index) {
      const auto* indices = reinterpret_cast<const Index*>(indices_);
      return std::binary_search(indices, indices + s_.given_rows, row);
    });
  }

  /// Finds the row in each variable. The address is null for a packed slot that does not store it.
  void find(int64_t row, Rows& rows) const {
    for (int i = 0; i < s_.variables; ++i) {
      rows[i] = packed_[i] != nullptr ? packed_[i]->find(row) : dense_[i] + row * s_.width * sizes_[i];
    }
  }

  /// Updates row `row_at(i)` by `gradient_at(i)` for each `i` of the range, and skips negative rows. Rows are looked up
  /// in batches and prefetched, since they are seldom in the cache.
  template <class RowAt, class GradientAt>
  void update_all(int64_t first, int64_t last, const RowAt& row_at, const GradientAt& gradient_at) {
    constexpr int64_t batch = 192;
    const int64_t prefetched_bytes = std::min<int64_t>(s_.width * size_, 512);
    std::array<Rows, batch> found;
    std::array<int64_t, batch> places;
    while (first < last) {
      int64_t count = 0;
      for (; count < batch && first < last; ++first) {
        const int64_t row = row_at(first);
        if (row < 0) continue;
        find(row, found[count]);
        places[count++] = first;
      }
      for (int64_t i = -prefetch_distance; i < count; ++i) {
        for (int v = 0; v < s_.variables && i + prefetch_distance < count; ++v) {
          const std::byte* ahead = found[i + prefetch_distance][v];
          if (ahead == nullptr) continue;
          for (int64_t line = 0; line < prefetched_bytes; line += 64) __builtin_prefetch(ahead + line, 1);
        }
        if (i >= 0) update(found[i], gradient_at(places[i]));
      }
    }
  }

  /// A null `gradient` is zeros. A slot that does not store the row reads as its background, and is not written.
  void update(const Rows& rows, const std::byte* gradient) {
    for (int64_t column = 0; column < s_.width; column += FormulaRunner::buffer_length) {
      const int64_t count = std::min(FormulaRunner::buffer_length, s_.width - column);
      for (int i = 0; i < s_.variables; ++i) {
        runner_.read(i, rows[i] != nullptr ? rows[i] + column * sizes_[i] : backgrounds(i));
        runner_.write(i, rows[i] != nullptr && s_.dry_run_node == nullptr ? rows[i] + column * sizes_[i] : result(i));
      }
      runner_.read(s_.variables, gradient != nullptr ? gradient + column * size_ : backgrounds(s_.variables));
      runner_.run(count);
      for (int i = 0; s_.dry_run_node != nullptr && i < s_.variables; ++i) {
        if (!are_finite(s_.formula->dtype(i), result(i), count)) throw_non_finite(*s_.dry_run_node);
      }
    }
  }

  /// Finds what a zero gradient does to a row whose slots are their backgrounds. Returns false if the new slots may
  /// depend on the variable, so that one background no longer serves.
  bool analyze_untouched_rows(UntouchedRows& untouched) {
    const Formula& formula = s_.formula->formula;
    const std::span<TermFacts> facts(task_.scratch<TermFacts>(s_.facts), formula.terms.size());
    std::ranges::fill(facts, TermFacts());
    for (int i = s_.first_slot; i < formula.reads; ++i) {
      std::memcpy(&facts[i].value, i <= s_.variables ? backgrounds(i) : task_.input(i),
                  size_of(formula.terms[i].dtype));
    }
    analyze_formula(formula, s_.first_slot, facts);
    untouched.visits_all =
        facts[formula.results[s_.first_slot - 1]].dependence != TermFacts::Dependence::equals_variable;
    for (int i = s_.first_slot; i < s_.variables; ++i) {
      if (facts[formula.results[i]].dependence != TermFacts::Dependence::none) return false;
      std::memcpy(untouched.backgrounds[i], &facts[formula.results[i]].value, size_);
    }
    return true;
  }

 private:
  std::byte* buffer(int number) const {
    return task_.scratch(s_.buffers + number * FormulaRunner::buffer_length * size_);
  }
  std::byte* result(int variable) const { return buffer(s_.variables + 1 + variable); }

  // A row of a slot's background or, for the gradient, of zeros.
  const std::byte* backgrounds(int input) {
    if ((std::exchange(filled_, filled_ | 1U << input) >> input & 1) != 0) return buffer(input);
    with_float(s_.dtype, [&]<class T>(T element) {
      if (input < s_.variables) std::memcpy(&element, packed_[input]->background(), sizeof(T));
      std::fill_n(reinterpret_cast<T*>(buffer(input)), std::min(FormulaRunner::buffer_length, s_.width), element);
    });
    return buffer(input);
  }

  const Setup& s_;
  const Task& task_;
  int64_t size_;
  const std::byte* indices_;
  FormulaRunner runner_;
  unsigned filled_ = 0;  // A bit for each input whose buffer holds its background.
  std::array<VariableStorage*, most_updated_variables> packed_ = {};
  Rows dense_ = {};
  std::array<int64_t, most_updated_variables> sizes_ = {};
};

// Makes the packed slots store the same rows, which they do already unless one was restored or updated by itself.
void align_stored_rows(const Setup& s, const RowUpdater& updater) {
  const auto copy_rows = [](const VariableStorage& from, VariableStorage& to) {
    if (std::equal(from.row_ids(), from.row_ids() + from.stored_rows(), to.row_ids(), to.row_ids() + to.stored_rows()))
      return;
    for (int64_t place = 0; place < from.stored_rows(); ++place) to.touch(from.row_ids()[place]);
  };
  for (int i = s.first_slot + 1; i < s.variables; ++i) copy_rows(*updater.packed(i), *updater.packed(s.first_slot));
  for (int i = s.first_slot + 1; i < s.variables; ++i) copy_rows(*updater.packed(s.first_slot), *updater.packed(i));
}

// Allocates all that the step needs. That changes no value, since a new packed row holds the background, so it may
// precede the commit.
void reserve_storage(const Setup& s, const Task& task, bool lazy, UntouchedRows& untouched) {
  // A master copy is dense, as its variable is.
  if (s.first_slot == 2 && written_storage(task, 1) != nullptr) written_storage(task, 1)->make_dense(true);
  for (int i = s.first_slot; i < s.variables && written_storage(task, i) != nullptr; ++i)
    written_storage(task, i)->reserve_rows();
  RowUpdater updater(s, task);
  bool is_all_packed = true;
  for (int i = s.first_slot; i < s.variables; ++i) is_all_packed = is_all_packed && updater.packed(i) != nullptr;
  if (!lazy && !(is_all_packed && updater.analyze_untouched_rows(untouched))) {
    for (int i = s.first_slot; i < s.variables && written_storage(task, i) != nullptr; ++i)
      written_storage(task, i)->make_dense(false);
    untouched.visits_all = true;
    return;
  }
  if (!lazy) align_stored_rows(s, updater);
  for (int i = s.first_slot; i < s.variables; ++i) {
    VariableStorage* slot = updater.packed(i);
    for (int64_t entry = 0; slot != nullptr && entry < s.given_rows; ++entry) {
      __builtin_prefetch(slot->index() + updater.given(std::min(entry + 8 * prefetch_distance, s.given_rows - 1)));
      if (slot->find(updater.given(entry)) == nullptr) slot->touch(updater.given(entry));
    }
  }
}

void update_other_rows(const Setup& s, const Task& task, const UntouchedRows& untouched, int64_t tasks) {
  RowUpdater updater(s, task);
  const int64_t count = untouched.visits_all         ? s.table_rows
                        : s.variables > s.first_slot ? updater.packed(s.first_slot)->stored_rows()
                                                     : 0;
  const auto row_at = [&](int64_t place) {
    const int64_t row = untouched.visits_all ? place : updater.packed(s.first_slot)->row_ids()[place];
    return updater.is_given(row) ? -1 : row;
  };
  updater.update_all(count * task.index() / tasks, count * (task.index() + 1) / tasks, row_at,
                     [](int64_t) { return nullptr; });
}

void update_given_rows(const Setup& s, const Task& task, int64_t first, int64_t last) {
  RowUpdater updater(s, task);
  const std::byte* gradient = task.input(s.variables);
  const RowSums terms =
      s.add_terms != nullptr ? weighted_sums(gradient, s.width, task, s.indices_input + 1) : RowSums();
  const int64_t row_bytes = s.width * size_of(s.dtype);
  std::pair<int64_t, int64_t> summed = {first, first};  // The entries whose sums are in scratch.
  const auto gradient_at = [&](int64_t entry) -> const std::byte* {
    if (s.add_terms == nullptr) return gradient + entry * row_bytes;
    if (entry >= summed.second) {
      summed = {entry, std::min(entry + s.summed_rows, last)};
      s.add_terms(terms, task.scratch(s.sums), summed.first, summed.second);
    }
    return task.scratch(s.sums + (entry - summed.first) * row_bytes);
  };
  updater.update_all(first, last, [&](int64_t entry) { return updater.given(entry); }, gradient_at);
}

void dry_run(Setup s, const NodeData& node, const Task& task, bool lazy, const UntouchedRows& untouched) {
  s.dry_run_node = &node;
  update_given_rows(s, task, 0, s.given_rows);
  if (lazy) return;
  update_other_rows(s, task, untouched, 1);
  for (int i = s.first_slot; i < s.variables; ++i) {
    const bool is_packed = written_storage(task, i) != nullptr && written_storage(task, i)->is_packed();
    if (is_packed && !are_finite(s.dtype, untouched.backgrounds[i], 1)) throw_non_finite(node);
  }
}

}  // namespace

void prepare_row_update(PrepareContext& c, const CompiledFormula& formula, bool lazy) {
  if (c.shape(0).elements() == 0) return;
  const int indices = formula.node_inputs();
  Setup s = {.formula = &formula,
             .variables = formula.variables(),
             .first_slot = formula.working_variable() + 1,
             .indices_input = indices,
             .dtype = formula.working_dtype(),
             .index_dtype = c.dtype(indices),
             .table_rows = c.shape(0)[0],
             .width = c.shape(0).elements() / c.shape(0)[0],
             .given_rows = c.shape(indices)[0]};
  const int64_t untouched = c.workspace(sizeof(UntouchedRows));
  // Nanoseconds for each row: its lookup and cache misses, and for each element the formula and the variables' traffic.
  const double row_cost = 40 + (formula.formula.cost + 0.2 * s.variables) * static_cast<double>(s.width);
  c.scratch(FormulaRunner::scratch_bytes(formula));
  s.buffers = c.scratch((2 * s.variables + 1) * FormulaRunner::buffer_length * size_of(s.dtype));
  s.facts = c.scratch(std::ssize(formula.formula.terms) * int64_t{sizeof(TermFacts)});
  if (c.attr<bool>("makes_gradient")) {
    s.add_terms = kernels<RowSumKernels>().for_dtype(s.dtype);
    s.summed_rows = ceil_div(summed_bytes, s.width * size_of(s.dtype));
    s.sums = c.scratch(s.summed_rows * s.width * size_of(s.dtype));
  }
  c.check([=, guarded = c.attr<bool>("guarded") ? &c.node_data() : nullptr](const Task& task) {
    reserve_storage(s, task, lazy, *task.workspace<UntouchedRows>(untouched));
    if (guarded != nullptr) dry_run(s, *guarded, task, lazy, *task.workspace<UntouchedRows>(untouched));
  });
  c.for_ranges(s.given_rows, row_cost,
               [=](const Task& task, int64_t first, int64_t last) { update_given_rows(s, task, first, last); });
  if (lazy) return;
  const int64_t tasks = ceil_div(s.table_rows, range_length(s.table_rows, row_cost));
  c.parallel(tasks, row_cost * static_cast<double>(s.table_rows),
             [=](const Task& task) { update_other_rows(s, task, *task.workspace<UntouchedRows>(untouched), tasks); });
  c.serial(0, [=](const Task& task) {
    for (int i = s.first_slot; i < s.variables; ++i) {
      if (written_storage(task, i) == nullptr || !written_storage(task, i)->is_packed()) continue;
      std::memcpy(written_storage(task, i)->background(), task.workspace<UntouchedRows>(untouched)->backgrounds[i],
                  size_of(s.dtype));
    }
  });
}

}  // namespace symgrad::detail
