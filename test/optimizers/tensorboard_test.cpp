#include <symgrad/graph.pb.h>

#include <cstring>
#include <map>
#include <set>
#include <symgrad/interop/tensorboard/event_log.hpp>

#include "all_optimizers.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

std::vector<proto::Event> events_in(const std::filesystem::path& path) {
  const std::string bytes = contents_of(path);
  const auto number_at = [&]<class T>(T number, std::size_t offset) {
    std::memcpy(&number, bytes.substr(offset, sizeof number).data(), sizeof number);
    return number;
  };
  std::vector<proto::Event> events;
  for (std::size_t at = 0; at < bytes.size();) {
    const std::string payload = bytes.substr(at + 12, number_at(std::uint64_t{}, at));
    REQUIRE(number_at(0U, at + 8) == detail::masked_crc32c(bytes.substr(at, 8)));
    REQUIRE(number_at(0U, at + 12 + payload.size()) == detail::masked_crc32c(payload));
    REQUIRE(events.emplace_back().ParseFromString(payload));
    at += 16 + payload.size();
  }
  return events;
}

TEST_CASE("each TensorBoard entry is a whole record as soon as its call returns") {
  CHECK(detail::masked_crc32c("123456789") == 0xC78AB0E5);
  const TemporaryFolder folder;
  const TensorBoardWriter log(folder / "new" / "run");
  CHECK(events_in(log.path()).at(0).file_version() == "brain.Event:2");
  log.scalar("loss", Tensor::scalar(2), 7);
  CHECK(events_in(log.path()).at(1).step() == 7);
  CHECK(events_in(log.path()).at(1).summary().value(0).simple_value() == 2);

  log.histogram("weights", Tensor::from<float>({0, 1, 1, 3, NAN}, {5}), 8);
  const proto::Summary summary = events_in(log.path()).at(2).summary();
  const proto::HistogramProto& h = summary.value(0).histo();
  check_close({h.min(), h.max(), h.num(), h.sum(), h.sum_squares(), h.bucket_limit(29)}, {0, 3, 4, 5, 11, 3}, 1e-14);
  CHECK(std::tuple(h.bucket(0), h.bucket(9) + h.bucket(10), h.bucket(29)) == std::tuple(1, 2, 1));
  CHECK(summary.value(1).tag() == "weights/not_finite");

  CHECK_ERROR(log.scalar("gr\xF6\xDF", 1, 0), InvalidArgument, this_line(), "UTF-8");
  CHECK_ERROR(log.scalar("loss", Tensor(), 0), InvalidArgument, "one element");
  CHECK(events_in(log.path()).size() == 3);
  CHECK(TensorBoardWriter(folder / "new" / "run").path() > log.path());
}

using Curves = std::map<std::string, std::vector<std::int64_t>>;

// As TensorBoard reads a folder: each start but the first drops the points from its step on.
Curves curves_in(const TemporaryFolder& folder) {
  const std::set<std::filesystem::path> logs(std::filesystem::directory_iterator(folder.path()), {});
  Curves curves;
  int starts = 0;
  for (const std::filesystem::path& log : logs) {
    for (const proto::Event& event : events_in(log)) {
      if (event.session_log().status() == proto::SessionLog::START && ++starts > 1) {
        for (auto& [tag, steps] : curves) std::erase_if(steps, [&](std::int64_t s) { return s >= event.step(); });
      }
      for (const proto::Summary::Value& value : event.summary().value()) curves[value.tag()].push_back(event.step());
    }
  }
  return curves;
}

TEST_CASE("a job that resumes has TensorBoard drop the steps that it repeats") {
  const TemporaryFolder folder;
  const auto job = [&](int first, int last, const std::vector<std::string>& tags) {
    const TensorBoardWriter log(folder.path());
    log.scalar("parameters", 10, 0);
    for (int step = first; step <= last; ++step) {
      for (const std::string& tag : tags) log.scalar(tag, 1, step);
    }
  };
  job(1, 5, {"loss", "rate"});
  job(3, 4, {"new", "loss"});
  CHECK(curves_in(folder) == Curves{{"parameters", {0, 0}}, {"loss", {1, 2, 3, 4}}, {"rate", {1, 2}}, {"new", {3, 4}}});
  job(1, 1, {"accuracy"});
  job(3, 3, {"rate"});
  CHECK(curves_in(folder).at("loss") == std::vector<std::int64_t>{1, 2, 3, 4});
  job(4, 5, {"loss"});
  CHECK(curves_in(folder).at("loss") == std::vector<std::int64_t>{1, 2, 3, 4, 5});
}

TEST_CASE("a job resumes after a log that a kill cut off") {
  const TemporaryFolder folder;
  const TensorBoardWriter killed(folder.path());
  for (const int step : {1, 2, 3}) killed.scalar("loss", 1, step);
  std::filesystem::resize_file(killed.path(), std::filesystem::file_size(killed.path()) - 9);
  const TensorBoardWriter log(folder.path());
  log.histogram("loss", Tensor::scalar(1), 1);
  CHECK(events_in(log.path()).at(1).session_log().status() == proto::SessionLog::START);
  CHECK(events_in(log.path()).at(1).step() == 1);
}

TEST_CASE("one call logs an optimizer's state, and another its graph") {
  Graph graph;
  const Variable w = graph.variable<float>("w", {4}, init::constant(1));
  Adam adam;
  const Operation train = adam.minimize(reduce_sum(w));
  const TemporaryFolder folder;
  const TensorBoardWriter log(folder.path());
  log.optimizer_state(started(graph), adam, 0);
  log.graph(graph);
  const std::vector<proto::Event> events = events_in(log.path());
  std::vector<std::string> tags;
  for (const proto::Summary::Value& value : events.at(1).summary().value()) tags.push_back(value.tag());
  CHECK(tags == std::vector<std::string>{"w", "w/norm", "beta1_power", "beta2_power", "w/Adam", "w/Adam/norm",
                                         "w/Adam_1", "w/Adam_1/norm"});
  CHECK(events.at(1).summary().value(1).simple_value() == 2);
  proto::GraphDef picture;
  REQUIRE(picture.ParseFromString(events.at(2).graph_def()));
  REQUIRE(picture.node_size() == std::ssize(graph.nodes()));
  CHECK(picture.node().rbegin()->name() == train.name());
}

TEST_CASE("a graph with a name that is not UTF-8 is refused, since TensorBoard could not read it") {
  const TemporaryFolder folder;
  Graph graph;
  graph.placeholder<float>("caf\xE9", {});
  CHECK_ERROR(TensorBoardWriter(folder.path()).graph(graph), InvalidArgument, "tensorboard_test.cpp", "not UTF-8");
}

}  // namespace
}  // namespace symgrad::test
