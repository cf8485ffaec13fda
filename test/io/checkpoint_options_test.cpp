#include <numeric>
#include <symgrad/autodiff/runtime/session_state.hpp>

#include "samples.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

using Names = std::vector<std::string>;

struct Saving {
  Names names_in_file() const {
    Names names;
    for (const auto& [name, tensor] : read_safetensors(path, {.widen = true}).tensors) names.push_back(name);
    return names;
  }
  TemporaryFolder folder;
  std::filesystem::path path = folder / "saved.safetensors";
  Graph graph;
  Session session{graph};
};

TEST_CASE_METHOD(Saving, "save_checkpoint takes options, or a Location in their place") {
  graph.variable<float>("w", {}, init::zeros());
  const Location caller = {"caller.cpp", 7};
  CHECK_ERROR(save_checkpoint(session, path, caller), FailedPrecondition, "caller.cpp:7:");
  CHECK_ERROR(save_checkpoint(session, path, {}), FailedPrecondition, this_line());
  const auto save = save_checkpoint;
  CHECK_ERROR(save(session, path, caller), FailedPrecondition, "caller.cpp:7:");
  const std::function<void(const Session&, const std::filesystem::path&, Location)> stored = save_checkpoint;
  CHECK_ERROR(stored(session, path, caller), FailedPrecondition, "caller.cpp:7:");
}

TEST_CASE_METHOD(Saving, "only the chosen variables are saved, and the report tells what a restore did") {
  const Variable base = graph.variable<float>("base", {2}, init::normal(1), {.trainable = false});
  const Variable adapter = graph.variable<float>("adapter", {2}, init::normal(1));
  Momentum optimizer({.learning_rate = 0.1});
  (void)optimizer.minimize(reduce_sum(dropout(base * adapter, 0.5)));
  session.reset_variables({adapter, optimizer.variables()[0]});
  save_checkpoint(session, path, {.only = [](const Variable& v) { return v.trainable(); }});
  CHECK(names_in_file() == Names{"adapter"});
  save_checkpoint(session, path, {.only = [&](const Variable& v) { return v != base; }});
  CHECK(names_in_file() == Names{"adapter", "adapter/Momentum", "symgrad/run_counter"});
  CHECK_ERROR(save_checkpoint(session, path, {[](const Variable&) { return false; }}), InvalidArgument,
              "none of the 3");

  Session other(graph);
  const auto without_slot = [](const std::string& name) { return name.ends_with("Momentum") ? "" : name; };
  const auto [restored, missing, unused] = restore_checkpoint(other, path, {true, true, without_slot});
  CHECK(restored == Names{"adapter"});
  CHECK(missing == Names{"base"});
  CHECK(unused == Names{"adapter/Momentum"});
  CHECK(detail::same_bits(other.read(adapter), session.read(adapter)));
  CHECK(!other.is_initialized(base));
}

TEST_CASE_METHOD(Saving, "every 16-bit value is saved and restored bit for bit, and widened exactly") {
  const DType dtype = GENERATE(DType::float16, DType::bfloat16);
  const Tensor all = detail::allocate_tensor(dtype, {256, 256});
  auto* bits = reinterpret_cast<std::uint16_t*>(detail::bytes_of(all));
  std::iota(bits, bits + all.size(), 0);
  const Variable w = graph.variable("w", all);
  session.initialize_variables();
  save_checkpoint(session, path);
  Session restored(graph);
  restore_checkpoint(restored, path);
  CHECK(detail::same_bits(restored.read(w), all));
  CHECK(state_report(path).at("w").dtype == dtype);
  CHECK(read_safetensors(path, {.keep_16_bit = true}).metadata.at("symgrad.checkpoint") == "1");

  Graph wide;
  const DType wide_dtype = GENERATE(DType::float32, DType::float64);
  const Variable widened = wide.variable("w", wide_dtype, {256, 256}, init::zeros());
  Session wide_session(wide);
  restore_checkpoint(wide_session, path);
  CHECK(detail::same_bits(wide_session.read(widened), all.cast(wide_dtype)));
}

TEST_CASE_METHOD(Saving, "weights are saved in another dtype, and training state in its own") {
  const Variable w = graph.variable("w", Tensor::from<float>({1 + 0x1p-8, 1 + 0x3p-8, 70'000}));
  const Variable gain = graph.variable<float>("gain", {3}, init::constant(1));
  graph.variable("count", Tensor::scalar(257));
  (void)Adam().minimize(reduce_sum(w * gain));
  session.initialize_variables();
  save_checkpoint(session, path, {.dtype = DType::bfloat16});
  const auto tensors = read_safetensors(path, {.keep_16_bit = true}).tensors;
  CHECK(tensors.at("w").dtype() == DType::bfloat16);
  CHECK(tensors.at("count").item<int>() == 257);
  CHECK(tensors.at("beta2_power").item<float>() == 0.999F);
  CHECK_ERROR(save_checkpoint(session, path, {.dtype = DType::float16}), InvalidArgument, "\"w\" holds 70000");
  CHECK_ERROR(save_checkpoint(session, path, {.dtype = DType::int32}), InvalidArgument, "must be a float");
  restore_checkpoint(session, path);
  CHECK(doubles(session.read(w)) == Doubles{1, 1 + 0x1p-6, 70'144});
  CHECK(doubles(session.read(gain)) == Doubles{1, 1, 1});
  CHECK(state_report(session).at("gain").rows_touched == 0);
}

TEST_CASE_METHOD(Saving, "a transform transposes and casts, and a restore stays all or nothing") {
  const Tensor matrix = Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  write_safetensors(path, {{{"file.wide", matrix.cast(DType::bfloat16)}, {"file.narrow", matrix}}});
  const Variable wide = graph.variable<float>("wide", {3, 2}, init::normal(1));
  const Variable narrow = graph.variable("narrow", matrix.cast(DType::float16));
  RestoreOptions options = {.name_in_file = [](const std::string& name) { return "file." + name; }};
  CHECK_ERROR(restore_checkpoint(session, path, options), InvalidArgument,
              "float32[3, 2] in the graph (a transform can transpose",
              "float16[2, 3] in the graph (a transform can cast");
  options.transform = [](const std::string&, const Tensor& stored) { return stored.cast(DType::float16); };
  CHECK_ERROR(restore_checkpoint(session, path, options), InvalidArgument, "transform of \"wide\"", "float16[2, 3]");
  options.transform = [](const std::string&, const Tensor&) -> Tensor { throw std::runtime_error("stop"); };
  CHECK_ERROR(restore_checkpoint(session, path, options), std::runtime_error, "stop");
  CHECK(!session.is_initialized(narrow));

  std::vector<Float16> borrowed(6, Float16(7));
  options.transform = [&](const std::string& name, const Tensor& stored) {
    CHECK(stored.dtype() == (name == "wide" ? DType::bfloat16 : DType::float32));
    return name == "wide" ? stored.transpose() : Tensor::borrow(borrowed.data(), {2, 3});
  };
  restore_checkpoint(session, path, options);
  borrowed[0] = Float16(0);
  CHECK(doubles(session.read(wide)) == Doubles{1, 4, 2, 5, 3, 6});
  CHECK(doubles(session.read(narrow)) == Doubles(6, 7));
}

TEST_CASE_METHOD(Saving, "a restore in which no name matches shows a few from each side") {
  Safetensors contents;
  for (int i = 0; i < 9; ++i) {
    contents.tensors[fmt::format("model.w{}", i)] = Tensor::scalar(1.F);
    graph.variable<float>(fmt::format("w{}", i), {}, init::normal(1));
  }
  write_safetensors(path, contents);
  for (const RestoreOptions& options : {RestoreOptions{}, RestoreOptions{true, false}, RestoreOptions{false, true}}) {
    CHECK_ERROR(restore_checkpoint(session, path, options), InvalidArgument, "no name matches", "wants \"w0\"",
                "has \"model.w0\"", "\"w3\" and 5 more");
  }
  const RestoreReport report = restore_checkpoint(session, path, {true, true});
  CHECK(std::tuple(report.restored.size(), report.missing.size(), report.unused.size()) == std::tuple(0U, 9U, 9U));
}

TEST_CASE_METHOD(Saving, "state that every model has does not count as a match") {
  const auto build = [](Graph& in, const char* name) {
    (void)Adam().minimize(reduce_sum(in.variable<float>(name, {2}, init::zeros())));
  };
  build(graph, "old");
  session.initialize_variables();
  save_checkpoint(session, path);
  Graph renamed;
  build(renamed, "new");
  Session other(renamed);
  CHECK_ERROR(restore_checkpoint(other, path, {.allow_missing = true}), InvalidArgument, "no name matches",
              "but beta1_power", "wants \"new\"");
}

TEST_CASE_METHOD(Saving, "a folder of checkpoints may hold only some variables") {
  graph.variable<float>("base", {2}, init::zeros(), {.trainable = false});
  graph.variable<float>("adapter", {2}, init::zeros());
  session.initialize_variables();
  path = CheckpointFolder(folder.path(), {.only = &Variable::trainable}).save(session, 1);
  CHECK(names_in_file() == Names{"adapter"});
}

struct TableModel {
  explicit TableModel(std::int64_t rows) : table(graph.variable<float>("table", {rows, 2}, init::normal(1))) {}
  Graph graph;
  Variable table;
  Variable twin = graph.variable<float>("twin", table.shape(), [&](Graph&, const Shape&, DType) { return 2 * table; });
  RMSProp optimizer{{.learning_rate = 0.1}};
  Operation train = optimizer.minimize(reduce_sum(square(gather(table, {1}))));
  Session session{graph};
};

TEST_CASE_METHOD(Saving, "a table that has grown takes its old rows and slots, and new rows start afresh") {
  TableModel old(1000);
  old.session.initialize_variables();
  old.session.run({}, {}, {old.train});
  save_checkpoint(old.session, path);
  const std::int64_t rows = GENERATE(1003, 50'000);
  TableModel grown(rows);
  CHECK_ERROR(restore_checkpoint(grown.session, path), InvalidArgument, "allow_grown");
  RestoreOptions options = {.allow_grown = true};
  if (GENERATE(false, true)) options.transform = [](const std::string&, const Tensor& stored) { return stored; };
  restore_checkpoint(grown.session, path, options);
  Session fresh(grown.graph);
  fresh.initialize_variables();
  for (const Variable& variable : grown.graph.variables()) {
    INFO(variable.name());
    const Tensor value = grown.session.read(variable);
    CHECK(detail::same_bits(value.rows(0, 1000), old.session.read(old.graph.variable(variable.name()))));
    CHECK(detail::same_bits(value.rows(1000, rows), fresh.read(variable).rows(1000, rows)));
  }
  for (const Variable& slot : grown.optimizer.variables()) {
    const auto& storage = detail::SessionAccess::state(grown.session).storage_of(detail::Handles::node(slot));
    CHECK(storage.is_packed());
    CHECK(storage.stored_rows() <= std::min<std::int64_t>(1000, rows - 999));
  }
  TableModel shrunk(999);
  CHECK_ERROR(restore_checkpoint(shrunk.session, path, options), InvalidArgument, "float32[1000, 2]", "[999, 2]");
}

}  // namespace
}  // namespace symgrad::test
