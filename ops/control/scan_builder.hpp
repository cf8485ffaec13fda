// The Scan node. Its inputs are the number of steps, the first carries, the stacks that it slices, and captures.
// Its body takes the step's index, the carries, the slices and the captures, and gives the next carries and the ys.
//
// A While node is laid out alike, without slices or ys. Its first carry is a bool, and it steps while that is true.
// Its first input is the most steps that it may take, and its last output is how many it took.
#pragma once

#include "../../autodiff/graph/body.hpp"
#include "scan.hpp"

namespace symgrad::detail {

const OpDef& scan_op();
const OpDef& while_op();

/// The indices at which the carries, slices and captures start, both among a Scan's inputs and among its body's
/// arguments.
struct ScanLayout {
  static constexpr int first_carry = 1;

  explicit ScanLayout(const NodeContext& c)
      : carries(c.attr<int>("carries")),
        first_slice(first_carry + carries),
        first_capture(first_slice + c.attr<int>("slices")) {}

  bool is_slice(int input) const { return input >= first_slice && input < first_capture; }
  /// Turns the type of an input into that of the body's argument.
  void narrow_to_step(int input, ValueType& type) const;

  int carries;
  int first_slice;
  int first_capture;
};

/// The inputs of a loop as values. C++ floats take the dtype of the first float that has one.
Outputs loop_inputs(const Inputs& inputs);

/// The shape rule for the carries of either node. Returns the types of the body's results.
ScratchList<ValueType> infer_step(InferContext& c);

/// As `scan`. If `reverse`, the steps take the slices from the last to the first, and each stacks its ys at its slice.
ScanResult scan_in_direction(const std::function<ScanResult(const Outputs& carry, const Outputs& x)>& body,
                             const Inputs& initial, const Inputs& xs, bool reverse);

/// A Scan as a While that carries its stacks.
Outputs expand_scan(const Node& node);

/// Builds a Scan or a While node part by part. Carries and slices that nothing needs are left out.
class ScanBuilder {
 public:
  /// If `reverse`, the index runs from `steps - 1` down to 0.
  ScanBuilder(const Output& steps, bool reverse);

  BodyBuilder& body() { return *body_; }
  const Output& index() const { return index_; }

  /// These return the value as one step sees it.
  Output add_carry(const Output& initial);
  Output add_slice(const Output& stack);
  /// `carry` is a result of `add_carry`. If its last value is not `wanted`, it may be left out.
  void set_next(const Output& carry, const Output& next, bool wanted = true);
  /// Copies the step of the node `loop`, with `inputs` in place of that node's. Carries that are not `wanted` may be
  /// left out. Returns the step's arguments and results.
  std::pair<Outputs, Outputs> copy_step(const Node& loop, const Outputs& inputs, const std::vector<bool>& wanted);
  /// Stacks `value` over all steps. Returns a number for `stacked`.
  int add_stack(const Output& value);
  /// The results of `add_carry` so far.
  Outputs carries() const;
  /// True for a result of `add_slice`, whose stack costs nothing.
  bool is_slice(const Output& value) const;
  /// True if `value` certainly has one shape in all steps, and room for one more axis.
  bool can_stack(const Output& value);

  /// `for_gradient` also stacks every value that a gradient may read; the compiler drops those that none does.
  /// Otherwise the node is marked as simplified.
  void finish(bool for_gradient);
  /// Makes a While instead, for which `steps` is the bound. Returns the number of steps taken.
  Output finish_while(Attrs attrs = {});
  Output last(const Output& carry) const;
  Output stacked(int stack) const { return stacks_[stack].result; }

 private:
  struct Part {
    Output outer, inner;
    Output result = {};
    Output next = {};
    bool is_kept = false;
  };

  Outputs keep_needed();
  void replace_shape_only_slices(const Outputs& results);
  void add_residuals(Body& body, int carries) const;
  Output add_loop(const OpDef& op, bool stacks_residuals, Attrs attrs);

  Output steps_;
  bool reverse_;
  std::optional<BodyBuilder> body_;
  Output index_;
  std::vector<Part> carries_;
  std::vector<Part> slices_;
  std::vector<Part> stacks_;
};

/// Completes the loop with `result` as the results of its step, and returns the results of the whole loop.
ScanResult finish_scan(ScanBuilder& builder, ScanResult result);

}  // namespace symgrad::detail
