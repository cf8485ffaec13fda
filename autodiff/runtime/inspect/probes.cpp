#include "probes.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "../../compiler/compile.hpp"
#include "../../compiler/rewriter.hpp"
#include "../../graph/add_node.hpp"
#include "../../graph/core_ops.hpp"
#include "guards.hpp"

namespace symgrad::detail {
namespace {

using Slots = std::vector<std::int64_t>;

thread_local const ObserverScope* current_observer = nullptr;

// A probe's inputs are the token of the one before, the values that it passes on, and those that it only shows.
void infer_probe(InferContext& c) {
  for (int i = 0; i < c.outputs(); ++i) {
    c.set(i, c.shape(i));
    if (c.has_known_values(i)) c.set_values(i, [&](int element) { return c.known_value(i, element); });
  }
}

struct ProbedLayout {
  DType dtype;
  Shape shape;
};

void prepare_probe(PrepareContext& c) {
  const std::span<ProbedLayout> layouts = c.array<ProbedLayout>(c.inputs());
  for (int i = 0; i < c.inputs(); ++i) layouts[i] = {c.dtype(i), c.shape(i)};
  drive(c, [layouts, outputs = c.outputs(), probe = &c.node_data()](const Task& task) {
    std::vector<Tensor> values;
    for (int i = 0; i < outputs; ++i) {
      values.push_back(borrow_bytes(layouts[i].dtype, layouts[i].shape, task.output(i)));
      std::copy_n(task.input(i), byte_size(values.back()), task.output(i));
    }
    const Slots& slots = get_attr<Slots>(*probe, "slots");
    if (slots.empty()) return;
    std::vector<Tensor> inputs;
    int next = outputs;
    for (const std::int64_t is_shown : get_attr<Slots>(*probe, "shown_inputs")) {
      inputs.push_back(is_shown != 0 ? borrow_bytes(layouts[next].dtype, layouts[next].shape, task.input(next))
                                     : Tensor());
      next += static_cast<int>(is_shown);
    }
    current_observer->show({*probe->origin, slots, std::span(values).subspan(1), inputs});
  });
}

const OpDef& probe_op() {
  static const OpDef op = {.name = "Probe",
                           .signature = "inputs: list(Tin) -> outputs: list(Tout)",
                           .attrs = {required_attr<std::vector<DType>>("Tout"), required_attr<Slots>("slots"),
                                     required_attr<Slots>("shown_inputs")},
                           .infer = infer_probe,
                           .prepare = prepare_probe,
                           .pure = false,
                           .engine = Engine{.takes_short_floats = true}};
  return op;
}

/// What all the bodies of a program share.
struct ProbeChoice {
  bool replays;
  std::unordered_set<Value, ValueHash> watched;
  /// A gradient computes forward values again, as deep in bodies as they were. Only the first of these is shown.
  std::set<std::tuple<const NodeData*, int, int>> shown = {};
  int probes = 0;

  Slots take_slots(const NodeData& node, int depth) {
    Slots slots;
    for (int slot = 0; slot < node.output_count(); ++slot) {
      const bool is_watched = watched.contains({const_cast<NodeData*>(node.origin), slot});
      if (replays || (is_watched && shown.emplace(node.origin, slot, depth).second)) slots.push_back(slot);
    }
    return slots;
  }
};

/// Rewrites one program or body. It calls itself only for nested bodies, whose depth is limited.
class Prober {
 public:
  Prober(const Program& source, ProbeChoice& choice, int depth) : rewriter_(source), choice_(choice), depth_(depth) {}

  Program run() {
    for (NodeData* node : rewriter_.nodes()) rewrite(*node);
    Program program = rewriter_.finish();
    if (token_.node != nullptr) program.kept.push_back(token_);
    for (Program::Commit& commit : program.commits) commit.value = unprobed(commit.value);
    return program;
  }
  bool has_probed_bodies() const { return has_probed_bodies_; }

 private:
  static Value unprobed(Value value) { return value.node->op == &probe_op() ? value.node->inputs[value.slot] : value; }

  std::vector<Value> add_probe(std::vector<Value> values, const Slots& slots, const Slots& shown_inputs = {},
                               const std::vector<Value>& shown = {}) {
    if (token_.node == nullptr) token_ = add_constant(rewriter_.target(), Tensor::scalar(true));
    values.insert(values.begin(), token_);
    std::vector<DType> dtypes;
    for (const Value value : values) dtypes.push_back(value.type().dtype);
    values.insert(values.end(), shown.begin(), shown.end());
    const Attrs attrs = {{"Tout", dtypes}, {"slots", slots}, {"shown_inputs", shown_inputs}};
    const std::vector<Value> outputs = add_node(rewriter_.target(), {&probe_op(), std::move(values), attrs});
    token_ = outputs[0];
    ++choice_.probes;
    return {outputs.begin() + 1, outputs.end()};
  }

  // Returns true if any of them got a probe.
  bool probe_bodies(const NodeData& node, Attrs& attrs) {
    const int before = choice_.probes;
    for (Attr& attr : attrs) {
      auto* body = std::get_if<BodyPointer>(&attr.value);
      if (body == nullptr || node.written_variables() > 0) continue;
      const Program source = as_program(**body);
      const Program probed = Prober(source, choice_, depth_ + 1).run();
      *body = std::make_shared<Body>(Body{probed.graph, probed.arguments, probed.results});
    }
    return choice_.probes > before;
  }

  void rewrite(NodeData& node) {
    const std::vector<Value> given = rewriter_.inputs_of(node);
    std::vector<Value> inputs = given;
    // The writes to a variable must stay a chain.
    for (int i = 0; i < node.written_variables() && !choice_.replays; ++i) inputs[i] = unprobed(inputs[i]);
    Attrs attrs = node.attrs;
    rewriter_.target().origin = node.origin;
    if (probe_bodies(node, attrs)) {
      has_probed_bodies_ = true;
      inputs = add_probe(inputs, {});  // It shows nothing, but keeps the probes inside behind the earlier ones.
    }
    const std::vector<Value> outputs = add_node(rewriter_.target(), {node.op, std::move(inputs), std::move(attrs)});
    rewriter_.replace(node, outputs);
    // A body has its own copies of small outer constants.
    if (depth_ == 0 || !node.inputs.empty() || choice_.replays) show(node, given, outputs);
  }

  void show(NodeData& node, const std::vector<Value>& inputs, const std::vector<Value>& outputs) {
    const Slots slots = choice_.take_slots(node, depth_);
    if (slots.empty()) return;
    std::vector<Value> values;
    for (const std::int64_t slot : slots) values.push_back(outputs[slot]);
    Slots shown_inputs;
    std::vector<Value> shown;
    for (int i = 0; i < node.input_count() && choice_.replays; ++i) {
      const bool is_overwritten = i < node.written_variables() && node.op->engine->writes.kind != Writes::Kind::update;
      const bool is_only_measured = i < 64 && (node.op->shape_only_inputs >> i & 1) != 0;
      shown_inputs.push_back(is_overwritten || is_only_measured ? 0 : 1);
      if (shown_inputs.back() != 0) shown.push_back(inputs[i]);
    }
    const std::vector<Value> probed = add_probe(values, slots, shown_inputs, shown);
    // Shape rules may need the elements of a constant, so its readers keep it, unless a replay may have to make it
    // finite.
    const Tensor* constant = constant_of({&node});
    if (constant != nullptr && (!choice_.replays || is_finite(*constant))) return;
    for (std::size_t i = 0; i < slots.size(); ++i) rewriter_.replace({&node, static_cast<int>(slots[i])}, probed[i]);
  }

  Rewriter rewriter_;
  ProbeChoice& choice_;
  int depth_;
  bool has_probed_bodies_ = false;
  Value token_;
};

}  // namespace

ObserverScope::ObserverScope(Observer* observer, const FloatMode& kernels)
    : observer_(observer), kernels_(kernels), outer_(std::exchange(current_observer, this)) {}

ObserverScope::~ObserverScope() { current_observer = outer_; }

void ObserverScope::show(const Observation& observation) const {
  const FloatMode callers(kernels_.saved());
  observer_->see(observation);
}

bool add_probes(Program& program, const Request& request) {
  if (request.watched.empty() && !request.replays) return false;
  ProbeChoice choice = {request.replays, {request.watched.begin(), request.watched.end()}};
  for (const Value feed : request.feeds) choice.watched.erase(feed);
  Program source = std::move(program);
  if (request.replays) {
    for (const Program::Commit& commit : std::exchange(source.commits, {})) source.kept.push_back(commit.value);
  }
  Prober prober(source, choice, 0);
  program = prober.run();
  return prober.has_probed_bodies();
}

std::vector<const Body*> running_bodies(const NodeData& node) {
  std::vector<const Body*> bodies;
  for (const Attr& attr : node.attrs) {
    const auto* body = std::get_if<BodyPointer>(&attr.value);
    if (body != nullptr && node.written_variables() == 0) bodies.push_back(body->get());
  }
  return bodies;
}

}  // namespace symgrad::detail
