#include "nest.hpp"

#include <bit>

#include "../../cpu/costs.hpp"
#include "../../cpu/tiling.hpp"
#include "../../loops/cast.hpp"

namespace symgrad::detail {
namespace {

using Access = Nest::Access;

Access read_of_input(const PrepareContext& c, int input) {
  return {input, c.dtype(input), 0, broadcast_strides(c.shape(input), c.strides(input), c.output_shape(0))};
}

Access write_of_output(const PrepareContext& c, int output, int term) {
  return {output, c.output_dtype(output), 0, row_major_strides(c.output_shape(0)), term};
}

class NestBuilder {
 public:
  NestBuilder(loops::Builder& code, const Nest& nest, std::span<const Ref> extents,
              const std::function<Ref(std::int64_t)>& number)
      : code_(code), nest_(nest), extents_(extents), last_(nest.extents.size() - 1) {
    for (const Access& access : nest.accesses) {
      for (int axis = 0; axis < last_; ++axis) {
        steps_.push_back(access.strides[axis] == 0 ? code.index(0)
                                                   : number(access.strides[axis] * size_of(access.dtype)));
      }
    }
  }

  void run(std::span<const Ref> addresses) {
    for (int i = 0; i < std::ssize(addresses); ++i) {
      if (accumulates(nest_.accesses[i])) clear(i, 0, addresses[i]);
    }
    Place start = {{addresses.begin(), addresses.end()}, List<Ref>(nest_.terms.size(), loops::none)};
    load_invariants(0, start);
    build_axis(0, std::move(start));
  }

 private:
  /// A position on the outer axes: the address of each access there, and the terms that are already loaded.
  struct Place {
    List<Ref> addresses;
    List<Ref> values;
    List<Ref> folds = {};  // For each access.
  };

  // True for a reduction that updates an element of its result in more than one iteration.
  bool accumulates(const Access& access) const {
    return access.reducer && std::find(access.strides.begin(), access.strides.end() - 1, 0) != access.strides.end() - 1;
  }

  Ref advance(int access, int axis, Ref address, Ref counter) {
    return code_.add(address, code_.multiply(counter, steps_[access * last_ + axis]));
  }

  void clear(int number, int axis, Ref address) {
    const Access& access = nest_.accesses[number];
    const bool moves = access.strides[axis] != 0;
    if (axis < last_) {
      clear(number, axis + 1, moves ? advance(number, axis, address, code_.begin_loop(extents_[axis])) : address);
      if (moves) code_.end_loop();
      return;
    }
    if (moves) code_.begin_lanes(extents_[axis]);
    code_.store(address, code_.constant(access.dtype, loops::identity_of(*access.reducer, access.dtype)));
    if (moves) code_.end_lanes();
  }

  void write(const Access& access, Ref address, Ref value) {
    code_.store(address,
                accumulates(access) ? code_.join(*access.reducer, code_.load(access.dtype, address), value) : value);
  }

  // Loads what stays the same along all axes from this one on.
  void load_invariants(int axis, Place& place) {
    for (std::size_t t = 0; t < place.values.size(); ++t) {
      const Term& term = nest_.terms[t];
      if (term.source != Term::Source::read || place.values[t] != loops::none) continue;
      const Dims& strides = nest_.accesses[term.number].strides;
      if (std::all_of(strides.begin() + axis, strides.end(), std::logical_not())) {
        place.values[t] = code_.load(term.dtype, place.addresses[term.number]);
      }
    }
  }

  Place moved(Place place, int axis, Ref count) {
    for (int i = 0; i < std::ssize(place.addresses); ++i) {
      place.addresses[i] = advance(i, axis, place.addresses[i], count);
    }
    load_invariants(axis + 1, place);
    return place;
  }

  // True for an array that is broadcast along the rows: every row of the nest accesses the same elements.
  bool is_shared(const Access& access) const {
    return last_ > 0 && access.strides[last_ - 1] == 0 && access.strides[last_] != 0;
  }

  // Whether to unroll and jam the rows. A shared array is then loaded and updated once for all of them, and short rows
  // overlap their latencies.
  bool joins_rows() const {
    int saved = 0;
    for (const Access& access : nest_.accesses) saved += !is_shared(access) ? 0 : access.is_write() ? 2 : 1;
    const bool waits = nest_.extents[last_] <= costs::most_latency_bound_row &&
                       nest_.element_cost() >= costs::least_latency_bound_cost;
    return (saved >= 2 || waits) && std::ssize(nest_.terms) <= costs::most_joined_row_terms;
  }

  void build_axis(int axis, Place place) {
    if (axis == last_) return build_lanes({&place, 1});
    Ref done = code_.index(0);
    if (axis == last_ - 1 && joins_rows()) {
      const Ref blocks = code_.shift_right(extents_[axis], std::countr_zero<unsigned>(costs::joined_rows));
      const Ref first = code_.multiply(code_.begin_loop(blocks), code_.index(costs::joined_rows));
      List<Place> rows = {moved(place, axis, first)};
      for (int row = 1; row < costs::joined_rows; ++row) {
        rows.push_back(moved({rows[0].addresses, place.values}, axis, code_.index(row)));
      }
      build_lanes(rows);
      code_.end_loop();
      done = code_.multiply(blocks, code_.index(costs::joined_rows));
    }
    const Ref rest = code_.advance(extents_[axis], done, -1);
    if (code_.known(rest) == 0) return;
    const Ref counter = code_.begin_loop(rest);
    build_axis(axis + 1, moved(std::move(place), axis, code_.add(counter, done)));
    code_.end_loop();
  }

  // A term is stored as soon as it is made, which frees its register, but not before the reads that follow it directly.
  void build_row(Place& row, const Place& first_row) {
    List<Ref>& values = row.values;
    row.folds.assign(row.addresses.size(), loops::none);
    for (int t = 0, stored = 0; t < std::ssize(values); ++t) {
      const Term& term = nest_.terms[t];
      if (term.source != Term::Source::read) values[t] = build_term(code_, term, values);
      if (values[t] == loops::none && is_shared(nest_.accesses[term.number])) values[t] = first_row.values[t];
      if (values[t] == loops::none) values[t] = code_.load(term.dtype, row.addresses[term.number]);
      const bool is_reading = term.source == Term::Source::read && t + 1 < std::ssize(values);
      if (is_reading && nest_.terms[t + 1].source == Term::Source::read) continue;
      for (std::size_t i = 0; i < row.addresses.size(); ++i) {
        const Access& access = nest_.accesses[i];
        if (access.term < stored || access.term > t) continue;
        if (access.reducer && access.strides[last_] == 0) {
          row.folds[i] = code_.fold(*access.reducer, values[access.term]);
        } else if (!access.reducer || !is_shared(access)) {
          write(access, row.addresses[i], values[access.term]);
        }
      }
      stored = t + 1;
    }
  }

  void build_lanes(std::span<Place> rows) {
    List<Ref> totals(nest_.accesses.size(), loops::none);
    code_.begin_lanes(extents_[last_]);
    for (Place& row : rows) {
      build_row(row, rows[0]);
      for (std::size_t i = 0; i < totals.size(); ++i) {
        const Access& access = nest_.accesses[i];
        if (!access.reducer || !is_shared(access)) continue;
        const Ref term = row.values[access.term];
        totals[i] = totals[i] == loops::none ? term : code_.join(*access.reducer, totals[i], term);
      }
    }
    write_all(rows[0], totals);
    code_.end_lanes();
    for (const Place& row : rows) write_all(row, row.folds);
  }

  void write_all(const Place& place, const List<Ref>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] != loops::none) write(nest_.accesses[i], place.addresses[i], values[i]);
    }
  }

  loops::Builder& code_;
  const Nest& nest_;
  std::span<const Ref> extents_;
  int last_;
  List<Ref> steps_;  // In bytes, for each access and each axis but the last.
};

}  // namespace

int Nest::add_term(const Term& term) {
  terms.push_back(term);
  return static_cast<int>(terms.size()) - 1;
}

int Nest::add_read(const Access& access) {
  accesses.push_back(access);
  return add_term({Term::Source::read, access.dtype, accesses.size() - 1});
}

void Nest::coalesce_axes() {
  List<Dims> strides;
  for (const Access& access : accesses) strides.push_back(access.strides);
  coalesce(extents, strides);
  for (std::size_t i = 0; i < accesses.size(); ++i) accesses[i].strides = strides[i];
}

double Nest::element_cost() const {
  double cost = 0;
  for (const Term& term : terms) cost += term.source == Term::Source::map ? term.op.cost : 0;
  for (const Access& access : accesses) cost += costs::accessed_byte_cost * static_cast<double>(size_of(access.dtype));
  return cost;
}

Nest nest_of_map(const PrepareContext& c, const MapInstruction& op) {
  Nest nest = {c.output_shape(0).dims()};
  // A write to a 16-bit variable is the one node whose map has no casts around it in the graph.
  const bool widens = c.node_data().written_variables() > 0;
  const auto computed = [&](DType dtype) { return widens ? arithmetic_dtype(dtype) : dtype; };
  const auto cast = [&](int term, DType to) {
    const DType from = nest.terms[term].dtype;
    return from == to ? term : nest.add_term({Term::Source::map, to, 0, cast_instruction(from, to), {term}});
  };
  Term term = {Term::Source::map, computed(c.output_dtype(0)), 0, op};
  for (int i = 0; i < c.inputs(); ++i) {
    term.operands.push_back(cast(nest.add_read(read_of_input(c, i)), computed(c.dtype(i))));
  }
  const int result = cast(nest.add_term(term), c.output_dtype(0));
  nest.accesses.push_back(write_of_output(c, 0, result));
  return nest;
}

Nest nest_of_formula(const PrepareContext& c, const Formula& formula) {
  Nest nest = {c.output_shape(0).dims(), {formula.terms.begin(), formula.terms.end()}};
  for (int i = 0; i < formula.reads; ++i) nest.accesses.push_back(read_of_input(c, i));
  for (int i = 0; i < c.outputs(); ++i) nest.accesses.push_back(write_of_output(c, i, formula.results[i]));
  return nest;
}

void build_nest(loops::Builder& code, const Nest& nest, std::span<const Ref> extents, std::span<const Ref> addresses,
                const std::function<Ref(std::int64_t)>& number) {
  NestBuilder(code, nest, extents, number).run(addresses);
}

}  // namespace symgrad::detail
