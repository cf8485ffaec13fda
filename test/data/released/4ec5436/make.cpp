// Wrote the files beside it. See ../README.md.
#include "../../../released/models.hpp"

using namespace symgrad;

int main() {
  const test::SparseTraining sparse;
  Session tables(sparse.graph);
  tables.initialize_variables();
  tables.run({}, {}, sparse.steps);
  tables.run({}, {}, {sparse.steps[0]});
  save_checkpoint(tables, "packed_slots.safetensors");

  const test::AllState all;
  Session state(all.graph);
  state.initialize_variables();
  all.train(state);
  save_checkpoint(state, "all_state.safetensors");

  Graph graph;
  const Output x = graph.placeholder<double>("x", {});
  const Output terms = graph.placeholder<double>("terms", {any});
  const Variable factor = graph.variable("factor", Tensor::scalar(2.0));
  const Output grown = while_loop([](const Outputs& c) { return c[0] < 20; },
                                  [&](const Outputs& c) { return Outputs{(c[0] * factor).named("next")}; }, {x})[0];
  const auto add_term = [&](const Outputs& sum, const Outputs& term) {
    const Outputs next =
        cond(term[0] > 0, [&] { return Outputs{sum[0] * x + term[0]}; }, [&] { return Outputs{sum[0]}; });
    return ScanResult{next, next};
  };
  const Output sums = scan(add_term, {0.0}, {terms}).ys[0].named("sums");
  const Output slope = identity(gradients(grown + reduce_sum(sums), {x})[0]).named("slope");
  const Output logarithms = log(terms).named("scope/logarithms");
  Session session(graph);
  session.initialize_variables();
  write_graph_def("loops.pb", to_graph_def(graph, {.outputs = {grown.named("grown"), sums, slope}, .freeze = session}));
  write_graph_def("loop_and_variable.pbtxt", to_graph_def(graph, {.outputs = {graph.output("grown")}}));

  RunOptions options;
  debug::watch_graph(options, graph,
                     {.debug_ops = {"DebugIdentity", "DebugNanCount", "DebugNumericSummary"},
                      .debug_urls = {"file://dump"},
                      .node_name_regex_whitelist = ".*next$|scope/|factor$",
                      .global_step = 7});
  session.run({{x, 3}, {terms, {1, -1, 0}}}, {grown, logarithms}, {}, options);
}
