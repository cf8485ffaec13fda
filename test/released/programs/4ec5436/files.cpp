// Tensor files, checkpoints, reports, logs, graph files and drawings.
#include "check.hpp"

namespace program {
namespace {

void use_tensor_files() {
  const sg::Tensor tensor = sg::Tensor::from<float>({1, 2, 3, 4}, {2, 2});
  sg::write_npy("tensor.npy", tensor);
  expect(sg::read_npy("tensor.npy").shape() == tensor.shape());
  expect(sg::read_npy(std::string("tensor.npy"), {.widen = true}), {1, 2, 3, 4});
  sg::write_safetensors("by_name.safetensors", {.tensors = {{"t", tensor}}, .metadata = {{"key", "value"}}});
  const auto [tensors, metadata] = sg::read_safetensors("by_name.safetensors", sg::TensorFileOptions{true});
  sg::write_safetensors("by_place.safetensors", sg::Safetensors{tensors, metadata});
  expect(sg::read_safetensors("by_place.safetensors").tensors.at("t"), {1, 2, 3, 4});
  expect(metadata.at("key") == "value");

  std::ofstream("bytes.idx", std::ios::binary) << std::string("\0\0\x08\x01\0\0\0\x02\x07\x09", 10);
  expect(sg::read_idx("bytes.idx"), {7, 9});
  expect_error<sg::NotFound>([] { sg::read_npy("absent.npy"); });
  expect_error<sg::DataLoss>([] { sg::read_npy("bytes.idx"); });
}

void use_report(const sg::Session& session, const std::filesystem::path& earlier) {
  const sg::StateReport report = sg::state_report(session, {.diff = earlier});
  const auto& [entries, only_here, only_in_other, mismatched] = report;
  expect(entries.size() == report.entries.size() && only_here.empty() && only_in_other.empty() && mismatched.empty());
  expect(report.only_here.empty() && report.only_in_other.empty() && report.mismatched.empty());

  const sg::StateEntry& entry = report.at("w/Momentum");
  const auto& [name, owner, slot, of, dtype, shape, bytes, summary, rows_touched, change] = entry;
  expect(name == "w/Momentum" && owner == "Momentum" && slot == "momentum" && of == "w");
  expect(dtype == sg::DType::float64 && shape == sg::Shape{2} && bytes == 16 && rows_touched == 2);
  expect(entry.name == name && entry.owner == owner && entry.slot == slot && entry.of == of && entry.dtype == dtype);
  expect(entry.shape == shape && entry.bytes == bytes && entry.rows_touched == rows_touched);

  const sg::Summary& s = entry.summary;
  const auto& [minimum, maximum, mean, norm, zeros, infinities, nans, histogram] = summary;
  expect(minimum == 3 && maximum == 4 && mean == 3.5 && near(norm, 5) && zeros + infinities + nans == 0);
  expect(s.minimum == 3 && s.maximum == 4 && s.mean == 3.5 && s.norm == norm && s.zeros + s.infinities + s.nans == 0);
  expect(histogram.front() == 1 && s.histogram.back() == 1);

  const sg::StateChange c = report.at("w").change.value();
  const auto& [distance, largest, relative, elements, rows] = c;
  expect(near(distance, 2.5) && largest == 2 && near(relative, 0.5) && elements == 2 && rows == 2);
  expect(c.norm == distance && c.largest == 2 && c.relative == relative && c.elements == 2 && c.rows == 2);

  std::ostringstream text;
  text << report;
  expect(text.str() == sg::to_string(report) && text.str() == fmt::format("{}", report));
  expect(contains(text.str(), "w/Momentum") && contains(sg::to_json(report), "\"w/Momentum\""));
  expect(sg::state_report(earlier).at("w").summary.maximum == 4 && !sg::state_report(session).at("w").change);
  expect(sg::state_report(earlier, sg::StateReportOptions{earlier}).at("w").change->norm == 0);
}

void use_checkpoints() {
  sg::Graph graph;
  const sg::Variable w = graph.variable("w", sg::Tensor::from<double>({3, 4}));
  sg::Momentum optimizer({0.5});
  const sg::Operation train = optimizer.minimize(sg::l2_loss(w));
  sg::Session session = started(graph);
  sg::save_checkpoint(session, "first.safetensors");
  session.run({}, {}, {train});
  use_report(session, "first.safetensors");

  const sg::TensorBoardWriter log("logs");
  log.scalar("a_number", 1.5, 1);
  log.scalar("a_tensor", sg::Tensor::scalar(2), 1);
  log.histogram("a_histogram", session.read(w), 1);
  log.graph(graph);
  log.variables(session, {w}, 1);
  sg::TensorBoardWriter(log).optimizer_state(session, optimizer, 1);
  for (const char* tag : {"a_number", "a_tensor", "a_histogram", "L2Loss", "w/norm", "w/Momentum/norm"}) {
    expect(contains(contents_of(log.path()), tag));
  }

  const sg::CheckpointFolder folder("run", {.keep = 2, .prefix = "model"});
  expect(!folder.newest() && !folder.restore_newest(session) && sg::CheckpointFolder("run").list().empty());
  for (const int step : {1, 2, 3}) expect(std::filesystem::exists(folder.save(session, step)));
  const sg::Checkpoint oldest = sg::CheckpointFolder("run", sg::CheckpointFolderOptions{2, "model"}).list().at(0);
  expect(oldest.step == 2 && oldest.path.filename() == "model-2.safetensors");
  sg::restore_checkpoint(session, "first.safetensors");
  expect(session.read(w), {3, 4});
  const auto [step, path] = folder.restore_newest(session, {.allow_unused = true}).value();
  expect(step == 3 && path == folder.newest()->path);
  expect(session.read(w), {1.5, 2});

  sg::Graph other;
  const sg::Variable v = other.variable<double>("v", {2}, sg::init::zeros());
  sg::Session partial(other);
  expect_error<sg::InvalidArgument>([&] { sg::restore_checkpoint(partial, path); });
  const auto renamed = [](const std::string& name) { return name == "v" ? "w" : name; };
  sg::restore_checkpoint(partial, path, {.allow_missing = true, .allow_unused = true, .name_in_file = renamed});
  expect(partial.read(v), {1.5, 2});
  sg::restore_checkpoint(partial, "first.safetensors", sg::RestoreOptions{false, true, renamed});
  expect(partial.read(v), {3, 4});
}

void use_graph_files() {
  sg::Graph graph;
  const sg::Output x = graph.placeholder<double>("x", {sg::any});
  const sg::Output y = (x * graph.variable("w", sg::Tensor::scalar(3.0))).named("part/y");
  sg::write_graph_def("frozen.pb", sg::to_graph_def(graph, {.outputs = {y}, .freeze = started(graph)}));
  sg::write_graph_def("whole.pbtxt", sg::to_graph_def(graph));
  const sg::GraphDef frozen = sg::read_graph_def("frozen.pb");
  expect(sg::import_graph_def(sg::read_graph_def("whole.pbtxt")).variable("w"), {3});
  expect(sg::GraphDef().nodes().empty() &&
         !sg::to_graph_def(graph, sg::ExportOptions{{x}, std::nullopt}).nodes().empty());
  const std::vector<sg::GraphDef::NodeDef> nodes = frozen.nodes();
  const auto product = std::ranges::find(nodes, "part/y", &sg::GraphDef::NodeDef::name);
  expect(product != nodes.end() && product->op == "Mul" && product->input == Strings{"x", "w"});
  const auto& [name, op, input] = *product;
  expect(name == "part/y" && op == "Mul" && input.size() == 2);

  const auto is_weight = [](const std::string& node) { return node == "w"; };
  sg::Graph into;
  sg::import_graph_def(frozen, {.into = into,
                                .thaw = is_weight,
                                .shapes = {},
                                .outputs = {"part/y"},
                                .inputs = {{"x", given(into, {1, 2})}},
                                .max_constant_bytes = 1000});
  expect(into.output("part/y") + into.variable("w"), {6, 9});
  const sg::ImportOptions by_place = {std::nullopt, is_weight, {{"x", sg::Shape{5}}}, {"part/y"}, {}, 1000};
  expect(sg::import_graph_def(frozen, by_place).output("part/y").shape() == sg::Shape{5});

  expect(contains(sg::to_dot(graph), "digraph") && sg::to_dot(frozen) != sg::to_dot(frozen, sg::DrawOptions{{}, 0}));
  sg::draw(graph, "graph.dot", {.collapse = {"part"}, .depth = -1});
  sg::draw(frozen, "frozen.gv");
  expect(contains(contents_of("graph.dot"), "part") && contains(contents_of("frozen.gv"), "Mul"));
}

}  // namespace

void use_files() {
  use_tensor_files();
  use_checkpoints();
  use_graph_files();
}

}  // namespace program
