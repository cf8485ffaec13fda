#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "../graph/graph.hpp"
#include "../graph/input.hpp"
#include "argument.hpp"
#include "debug_options.hpp"

namespace symgrad {

namespace detail {
struct CallableState;
struct SessionState;
struct SessionAccess;
}  // namespace detail

/// The settings of a Session.
struct SessionOptions {
  /// 0 takes the cores that this process may use. Results have the same bits for any number.
  int threads = 0;
  /// False runs each op by itself, with no compiler pass beyond pruning.
  bool optimize = true;
  /// If a fetch or an update holds inf or NaN, the run throws NonFinite, which names the op that made it and the user's
  /// line. No variable changes.
  bool check_numerics = false;
  /// Mixed into the graph's seed, so that Sessions of one graph get first values and random streams of their own.
  std::optional<std::uint64_t> seed = {};
};

/// Settings for one run.
struct RunOptions {
  /// The functions of `symgrad::debug` add watches to this.
  debug::DebugOptions debug_options = {};
};

/// The fastest way to repeat a run: once its shapes and branches have been seen, a call allocates nothing, but for the
/// cases in docs/limits.md.
///
/// It keeps its Session alive. One thread may call it at a time; a copy is independent, and may serve another thread.
class Callable {
 public:
  ///@{
  /// A copy shares the Session, but not the memory of the results.
  Callable(const Callable& other);
  Callable(Callable&& other) noexcept;
  Callable& operator=(Callable other) noexcept;
  ///@}
  ~Callable();

  /// Takes one value for each feed, in order, and returns the fetches. The vector is reused by the next call, and so is
  /// the memory of each result that the user has not copied. A call that throws leaves the results as they were.
  template <class... Arguments>
  const std::vector<Tensor>& operator()(const Arguments&... feeds) {
    const std::array<Argument, sizeof...(feeds)> arguments = {Argument(feeds)...};
    return call(arguments);
  }
  /// As the call operator, for a number of feeds that is not known when the program is compiled.
  const std::vector<Tensor>& call(std::span<const Argument> feeds);

 private:
  friend class Session;
  explicit Callable(std::unique_ptr<detail::CallableState> state);
  std::unique_ptr<detail::CallableState> state_;
};

/// Holds the values of a graph's variables, and runs the graph. Copies are handles to the same Session.
///
/// A run is a transaction: every read of a variable sees its value from before the run, and a run that throws changes
/// nothing. Many threads may call a Session. Runs that write variables go one at a time; the others go on beside them,
/// and wait only for their commits.
class Session {
 public:
  /// The graph may keep growing.
  explicit Session(const Graph& graph, SessionOptions options = {}, Location = Location::here());

  /// The graph that it runs.
  Graph graph() const;
  /// How many threads a run may use.
  int threads() const;

  /// Runs the initializers of the variables that have no value yet.
  void initialize_variables(Location = Location::here());
  /// Runs the initializers of these variables again: say, of `optimizer.variables()`, to forget its past steps. A
  /// random one gives what it gave the first time. If it throws, none has changed.
  void reset_variables(const std::vector<Variable>& variables, Location = Location::here());
  /// True once the variable has been initialized, written or restored.
  bool is_initialized(const Variable& variable, Location = Location::here()) const;

  /// Computes `fetches` and runs `targets`. The plan is compiled on first use, and kept.
  std::vector<Tensor> run(const std::vector<Feed>& feeds, const Inputs& fetches,
                          const std::vector<Operation>& targets = {}, const RunOptions& options = {},
                          Location = Location::here());

  /// Returns a Callable that repeats a run of these feeds, fetches and targets.
  Callable prepare(const Inputs& feeds, const Inputs& fetches, const std::vector<Operation>& targets = {},
                   Location = Location::here());

  /// The variable's value. It is copied only if the variable changes while the tensor is still held, or is packed.
  Tensor read(const Variable& variable, Location = Location::here()) const;
  /// These rows, along axis 0, at a cost that does not depend on the variable's size.
  Tensor read_rows(const Variable& variable, const std::vector<std::int64_t>& rows, Location = Location::here()) const;
  /// Sets the variable, whether or not it had a value.
  void write(const Variable& variable, const Argument& value, Location = Location::here());
  /// Sets these rows of a variable that has a value, at a cost that does not depend on its size. `values` has one row
  /// for each, as `read_rows` gives them. Where a row repeats, its last value wins. If it throws, no row has changed.
  void write_rows(const Variable& variable, const std::vector<std::int64_t>& rows, const Argument& values,
                  Location = Location::here());

 private:
  friend struct detail::SessionAccess;
  detail::SharedState<detail::SessionState> state_;
};

}  // namespace symgrad
