#include "nest.hpp"

#include "../../cpu/costs.hpp"
#include "../../cpu/tiling.hpp"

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
      : code_(code),
        nest_(nest),
        extents_(extents),
        last_(nest.extents.size() - 1),
        values_(nest.terms.size(), loops::none) {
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
    build_axis(0, {addresses.begin(), addresses.end()});
  }

 private:
  // True for a reduction that meets an element of its result more than once.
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

  void build_axis(int axis, List<Ref> addresses) {
    for (std::size_t t = 0; t < values_.size(); ++t) {
      const Term& term = nest_.terms[t];
      if (term.source != Term::Source::read || values_[t] != loops::none) continue;
      const Dims& strides = nest_.accesses[term.number].strides;
      const bool stays =
          std::all_of(strides.begin() + axis, strides.end(), [](std::int64_t stride) { return stride == 0; });
      if (stays) values_[t] = code_.load(term.dtype, addresses[term.number]);
    }
    if (axis == last_) return build_lanes(addresses);
    const Ref counter = code_.begin_loop(extents_[axis]);
    for (int i = 0; i < std::ssize(addresses); ++i) addresses[i] = advance(i, axis, addresses[i], counter);
    build_axis(axis + 1, std::move(addresses));
    code_.end_loop();
  }

  // A term is stored as soon as it is made, which frees its register, but not before the reads that follow it directly.
  void build_lanes(const List<Ref>& addresses) {
    List<Ref> folds(addresses.size(), loops::none);
    code_.begin_lanes(extents_[last_]);
    for (int t = 0, stored = 0; t < std::ssize(values_); ++t) {
      const Term& term = nest_.terms[t];
      if (term.source != Term::Source::read) values_[t] = build_term(code_, term, values_);
      if (values_[t] == loops::none) values_[t] = code_.load(term.dtype, addresses[term.number]);
      const bool is_reading = term.source == Term::Source::read && t + 1 < std::ssize(values_);
      if (is_reading && nest_.terms[t + 1].source == Term::Source::read) continue;
      for (std::size_t i = 0; i < addresses.size(); ++i) {
        const Access& access = nest_.accesses[i];
        if (access.term < stored || access.term > t) continue;
        if (access.reducer && access.strides[last_] == 0) {
          folds[i] = code_.fold(*access.reducer, values_[access.term]);
        } else {
          write(access, addresses[i], values_[access.term]);
        }
      }
      stored = t + 1;
    }
    code_.end_lanes();
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      if (folds[i] != loops::none) write(nest_.accesses[i], addresses[i], folds[i]);
    }
  }

  loops::Builder& code_;
  const Nest& nest_;
  std::span<const Ref> extents_;
  int last_;
  List<Ref> values_;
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
  Term term = {Term::Source::map, c.output_dtype(0), 0, op};
  for (int i = 0; i < c.inputs(); ++i) term.operands.push_back(nest.add_read(read_of_input(c, i)));
  nest.accesses.push_back(write_of_output(c, 0, nest.add_term(term)));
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
