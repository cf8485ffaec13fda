// check_exports.py puts this before the first line of an example. Each set of values that the example fetches is then
// also kept as an ONNX model, and a run that changes variables is carried out only the first few times.
#pragma once

#include <support/onnx_cases.hpp>
#include <symgrad/autodiff/graph/node_data.hpp>
#include <symgrad/eigen.hpp>
#include <symgrad/xtensor.hpp>

namespace symgrad {

class RecordingCallable;

class RecordingSession : public Session {
 public:
  using Session::Session;

  std::vector<Tensor> run(const std::vector<Feed>& feeds, const Inputs& fetches,
                          const std::vector<Operation>& targets = {}, const RunOptions& options = {}) {
    constexpr int most_steps = 5;
    std::string key;
    for (const Input& fetch : fetches) key += fetch.output().name() + ' ';
    for (const Operation& target : targets) key += target.name() + ' ';
    Seen& seen = (*seen_)[key];
    ++seen.runs;
    if (!targets.empty() && seen.runs > most_steps) return seen.results;
    if (fetches.size() > 0 && seen.runs == (targets.empty() ? 1 : most_steps)) record(feeds, fetches.outputs());
    return seen.results = Session::run(feeds, fetches, targets, options);
  }

  RecordingCallable prepare(const Inputs& feeds, const Inputs& fetches, const std::vector<Operation>& targets = {});

 private:
  struct Seen {
    int runs = 0;
    std::vector<Tensor> results;
  };

  void record(const std::vector<Feed>& feeds, const Outputs& fetches) const {
    test::OnnxCase kept = {*this, {}, fetches};
    for (const Feed& feed : feeds) {
      if (feed.target.node().op_type() != "Placeholder") return;
      detail::FedValue fed;
      feed.value.match(*detail::Handles::value(feed.target).node, 0, fed);
      kept.inputs[feed.target.node().name()] = feed.value.owned(feed.target.dtype(), fed);
    }
    kept.keep("values");
    const Outputs weights = Inputs(graph().trainable_variables()).outputs();
    if (weights.empty() || !is_float(fetches[0].dtype()) || fetches[0].shape().rank() > 0) return;
    kept.outputs = Inputs(gradients(fetches[0], weights)).outputs();
    kept.keep("gradients");
  }

  std::shared_ptr<std::map<std::string, Seen>> seen_ = std::make_shared<std::map<std::string, Seen>>();
};

class RecordingCallable {
 public:
  template <class... Arguments>
  const std::vector<Tensor>& operator()(const Arguments&... arguments) {
    auto target = placeholders.begin();
    return results = session.run({Feed{*target++, Argument(arguments)}...}, fetches, targets);
  }

  RecordingSession session;
  Outputs placeholders;
  Inputs fetches;
  std::vector<Operation> targets;
  std::vector<Tensor> results = {};
};

inline RecordingCallable RecordingSession::prepare(const Inputs& feeds, const Inputs& fetches,
                                                   const std::vector<Operation>& targets) {
  return {*this, feeds.outputs(), fetches, targets};
}

}  // namespace symgrad

#define Session RecordingSession
#define Callable RecordingCallable
