#pragma once

#include <filesystem>
#include <memory>

#include "../../autodiff/runtime/session.hpp"
#include "../../optimizers/optimizer.hpp"

namespace symgrad {

namespace detail {
class EventLog;
}

/// Writes a log for `tensorboard --logdir FOLDER`, which sees each entry as soon as its call returns.
///
/// Tags are UTF-8, and TensorBoard groups them by what comes before the first "/". Copies write to the same file, and
/// any thread may use them.
class TensorBoardWriter {
 public:
  /// Starts a new file in `folder`, which is made if need be. The files of one folder show as one run.
  /// If this writer logs a tag at a step that the earlier files have passed, as a job does that resumes from a
  /// checkpoint, TensorBoard drops all that they hold from that step on.
  explicit TensorBoardWriter(const std::filesystem::path& folder);
  /// The path of the log file that this writer appends to.
  const std::filesystem::path& path() const;

  /// Logs a number, which the format stores as a float32.
  void scalar(std::string_view tag, double value, std::int64_t step, Location = Location::here()) const;
  /// Logs a tensor of one element, of any dtype, as a number.
  void scalar(std::string_view tag, const Tensor& value, std::int64_t step, Location = Location::here()) const;
  /// Logs a histogram of the finite elements. If there are others, their count is the scalar "<tag>/not_finite".
  void histogram(std::string_view tag, const Tensor& values, std::int64_t step, Location = Location::here()) const;
  /// Logs the graph for the tab "Graphs": each node's op, inputs and shapes, even for ops that TensorFlow lacks.
  void graph(const Graph& graph) const;

  /// Logs each variable under its name: a scalar as such, and any other as a histogram and the scalar "<name>/norm".
  /// Values are read in pieces, so a table is never copied.
  void variables(const Session& session, const std::vector<Variable>& variables, std::int64_t step,
                 Location = Location::here()) const;
  /// Logs all the state of `optimizer`, and the variables that it has slots for, as `variables` does.
  void optimizer_state(const Session& session, const Optimizer& optimizer, std::int64_t step,
                       Location = Location::here()) const;

 private:
  detail::SharedState<detail::EventLog> log_;
};

}  // namespace symgrad
