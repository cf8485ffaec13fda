#include "tensorboard.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "../../autodiff/io/context.hpp"
#include "../../autodiff/io/messages/binary_proto.hpp"
#include "../../autodiff/io/messages/graph_proto.hpp"
#include "../../autodiff/io/state_value.hpp"
#include "../../autodiff/io/summary.hpp"
#include "event_log.hpp"

namespace symgrad {
namespace {

constexpr int logged_bins = 30;  // As many as TensorBoard draws.

proto::Event event_at(std::int64_t step, Location location) {
  detail::set_current_location(location);
  proto::Event event;
  event.set_step(step);
  return event;
}

// protobuf's strings must be UTF-8, and TensorBoard gives up on a file at one that is not.
void require_utf8(std::string_view what, const std::string& text) {
  try {
    std::ignore = nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    detail::fail("the {} {} is not UTF-8", what, detail::quote(text));
  }
}

proto::Summary::Value& add_value(proto::Event& event, const std::string& tag) {
  require_utf8("tag", tag);
  if (tag.empty()) detail::fail("a tag must not be empty");
  proto::Summary::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  return value;
}

void add_scalar(proto::Event& event, const std::string& tag, double number) {
  add_value(event, tag).set_simple_value(static_cast<float>(number));
}

Summary add_histogram(proto::Event& event, const detail::StateValue& value) {
  Summary s = summarize(value, logged_bins);
  const std::int64_t not_finite = s.infinities + s.nans;
  proto::HistogramProto& histogram = *add_value(event, value.name).mutable_histo();
  if (not_finite > 0) add_scalar(event, value.name + "/not_finite", static_cast<double>(not_finite));
  if (s.histogram.empty()) return s;
  histogram.set_min(s.minimum);
  histogram.set_max(s.maximum);
  histogram.set_num(static_cast<double>(value.shape.elements() - not_finite));
  histogram.set_sum(s.mean * histogram.num());
  histogram.set_sum_squares(s.norm * s.norm);
  for (const std::int64_t count : s.histogram) {
    histogram.add_bucket(static_cast<double>(count));
    const double share = histogram.bucket_size() / static_cast<double>(s.histogram.size());
    histogram.add_bucket_limit(std::lerp(s.minimum, s.maximum, share));
  }
  return s;
}

void add_outline(proto::GraphDef& picture, const Node& node) {
  detail::set_current_location(node.location());
  require_utf8("name", node.name());
  proto::NodeDef& def = *picture.add_node();
  def.set_name(node.name());
  def.set_op(node.op_type());
  for (const Output& input : node.inputs()) def.add_input(input.slot() == 0 ? input.node().name() : input.name());
  for (const Node& control : node.control_inputs()) def.add_input("^" + control.name());
  for (const Output& output : node.outputs()) {
    auto& shape = *(*def.mutable_attr())["_output_shapes"].mutable_list()->add_shape();
    for (const std::int64_t extent : output.shape()) shape.add_dim()->set_size(extent);
  }
}

}  // namespace

TensorBoardWriter::TensorBoardWriter(const std::filesystem::path& folder)
    : log_(std::make_shared<detail::EventLog>(folder)) {}

const std::filesystem::path& TensorBoardWriter::path() const { return log_->path(); }

void TensorBoardWriter::scalar(std::string_view tag, double value, std::int64_t step, Location location) const {
  proto::Event event = event_at(step, location);
  add_scalar(event, std::string(tag), value);
  log_->append(std::move(event));
}

void TensorBoardWriter::scalar(std::string_view tag, const Tensor& value, std::int64_t step, Location location) const {
  detail::set_current_location(location);
  if (value.size() != 1) {
    detail::fail("the scalar {} needs one element, not {}", detail::quote(tag),
                 detail::describe(value.dtype(), value.shape()));
  }
  scalar(tag, detail::element_as_double(value, 0), step, location);
}

void TensorBoardWriter::histogram(std::string_view tag, const Tensor& values, std::int64_t step,
                                  Location location) const {
  proto::Event event = event_at(step, location);
  add_histogram(event, detail::value_of(std::string(tag), values));
  log_->append(std::move(event));
}

void TensorBoardWriter::graph(const Graph& graph) const {
  proto::GraphDef picture;
  for (const Node& node : graph.nodes()) add_outline(picture, node);
  proto::Event event;
  event.set_graph_def(detail::to_binary_proto(picture));
  log_->append(std::move(event));
}

void TensorBoardWriter::variables(const Session& session, const std::vector<Variable>& variables, std::int64_t step,
                                  Location location) const {
  proto::Event event = event_at(step, location);
  const detail::Snapshot snapshot(session, variables);
  for (const detail::StateValue& value : snapshot.values()) {
    if (value.shape.rank() > 0) {
      add_scalar(event, value.name + "/norm", add_histogram(event, value).norm);
      continue;
    }
    add_scalar(event, value.name, detail::element_as_double(detail::to_tensor(value), 0));
  }
  if (!variables.empty()) log_->append(std::move(event));
}

void TensorBoardWriter::optimizer_state(const Session& session, const Optimizer& optimizer, std::int64_t step,
                                        Location location) const {
  const Graph graph = session.graph();
  std::vector<Variable> logged = graph.variables();
  const std::vector<std::string> slots = optimizer.get_slot_names();
  std::erase_if(logged, [&](const Variable& variable) {
    return std::ranges::none_of(slots,
                                [&](const auto& slot) { return optimizer.get_slot(variable, slot).has_value(); });
  });
  std::ranges::copy_if(optimizer.variables(), std::back_inserter(logged),
                       [&](const Variable& state) { return state.graph() == graph; });
  variables(session, logged, step, location);
}

}  // namespace symgrad
