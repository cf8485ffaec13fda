// A program's own functions and operators are still chosen where the library has one of the same name.
#include <algorithm>
#include <optional>
#include <support/catch.hpp>
#include <symgrad/symgrad.hpp>

namespace program_with_own_names {

using namespace symgrad;

bool dot(const Output& /*a*/, const Output& /*b*/) { return true; }
bool cross(Input /*a*/, Input /*b*/) { return true; }
bool outer(const auto& /*a*/, const auto& /*b*/) { return true; }
bool roll(const Output& /*x*/, long /*shift*/, long /*axis*/) { return true; }
bool repeat(Input /*x*/, std::size_t /*count*/) { return true; }
bool swap_axes(Input /*x*/, std::size_t /*first*/, std::size_t /*second*/) { return true; }
bool zeros(Graph& /*graph*/, const Shape& /*shape*/) { return true; }
bool linspace(Graph /*graph*/, double /*start*/, double /*stop*/, std::size_t /*count*/) { return true; }
bool hypot(Input /*x*/, Input /*y*/) { return true; }
bool logaddexp(const Output& /*a*/, const Output& /*b*/) { return true; }
bool erfinv(Input /*x*/) { return true; }
bool sort(Input /*x*/, long /*axis*/ = 0) { return true; }
bool argsort(const auto& /*x*/) { return true; }
bool searchsorted(const Output& /*sorted*/, const Output& /*values*/) { return true; }
bool interp(Input /*x*/, Input /*xs*/, Input /*ys*/) { return true; }
bool random_shuffle(Input /*x*/) { return true; }
bool random_permutation(const Graph& /*graph*/, std::size_t /*count*/) { return true; }
bool operator&&(Input /*a*/, Input /*b*/) { return true; }
bool operator!(const Output& /*a*/) { return true; }

bool eigh(const Output& /*a*/) { return true; }
bool svd(Input /*a*/) { return true; }
bool matrix_exp(const auto& /*a*/) { return true; }
bool least_squares(Input /*a*/, Input /*b*/) { return true; }

bool hard_sigmoid(Input /*x*/) { return true; }
bool mish(const Output& /*x*/) { return true; }
bool group_norm(Input /*x*/, std::size_t /*groups*/, Input /*gain*/, Input /*bias*/) { return true; }
bool batch_norm(const Output& /*x*/, const Output& /*gain*/, const Output& /*bias*/) { return true; }
bool resize(Input /*x*/, const Shape& /*size*/) { return true; }
bool depth_to_space(Input /*x*/, std::size_t /*block*/) { return true; }

bool cross_entropy(Input /*logits*/, Input /*labels*/) { return true; }
bool variables_under(const Graph& /*graph*/, const std::string& /*scope*/) { return true; }
bool copy_variables(const Graph& /*graph*/, const std::string& /*from*/, const std::string& /*to*/) { return true; }

bool ones(const Graph& /*graph*/, const std::vector<std::int64_t>& /*shape*/) { return true; }
bool scan_steps(const std::function<ScanResult(const Outputs&, const Output&)>& /*body*/, const Inputs& /*initial*/,
                Input /*steps*/) {
  return true;
}
bool sparse_segment_weighted_sum(Input /*data*/, Input /*indices*/, Input /*weights*/, Input /*ids*/, Input /*count*/) {
  return true;
}

bool vmap(const std::function<Outputs(const Outputs&)>& /*function*/, const Inputs& /*xs*/) { return true; }
bool find_root(const std::function<Output(const Output&)>& /*residual*/, Input /*guess*/) { return true; }
bool implicit_solution(Input /*solution*/, const std::function<Output(const Output&)>& /*residual*/) { return true; }
bool solve_ode(const std::function<Output(Output, Output)>& /*slope*/, Input /*start*/, Input /*times*/) {
  return true;
}
bool sparse_jacobian(Input /*y*/, Input /*x*/) { return true; }
bool sparse_hessian(Input /*y*/, Input /*x*/) { return true; }
bool jacobians(Input /*y*/, const Inputs& /*xs*/) { return true; }
bool hessians(Input /*y*/, const Inputs& /*xs*/) { return true; }
bool custom_gradients(const Inputs& /*ys*/, const Inputs& /*xs*/, const GradientFunction& /*rule*/) { return true; }
bool to_reals(Input /*x*/) { return true; }

struct MaybeOutput {
  operator Output() const { return {}; }
  explicit operator bool() const { return true; }
};

TEST_CASE("the library's names do not capture a program's calls") {
  Graph graph;
  const Variable v = graph.variable<float>("v", {3}, init::zeros());
  const std::optional<Output> maybe = v;
  const std::vector<bool> are_own = {dot(v, v),
                                     cross(v, v),
                                     outer(v, v),
                                     roll(v, 1, 0),
                                     repeat(v, 2),
                                     swap_axes(v, 0, 0),
                                     zeros(graph, {2, 3}),
                                     linspace(graph, 0, 1, 5),
                                     hypot(v, v),
                                     logaddexp(v, v),
                                     erfinv(v),
                                     sort(v),
                                     sort(v, 0),
                                     argsort(v),
                                     searchsorted(v, v),
                                     interp(v, v, v),
                                     random_shuffle(v),
                                     random_permutation(graph, 3),
                                     v && v,
                                     !v,
                                     MaybeOutput() || MaybeOutput(),
                                     maybe || !maybe};
  CHECK(are_own == std::vector<bool>(are_own.size(), true));
}

TEST_CASE("the names of decompositions and matrix functions do not capture a program's calls") {
  Graph graph;
  const Variable v = graph.variable<float>("v", {3}, init::zeros());
  CHECK(std::vector<bool>{eigh(v), svd(v), matrix_exp(v), least_squares(v, v)} == std::vector<bool>(4, true));
}

TEST_CASE("the names of losses and scopes do not capture a program's calls") {
  Graph graph;
  const Variable v = graph.variable<float>("v", {3}, init::zeros());
  const std::vector<bool> are_own = {cross_entropy(v, v), variables_under(graph, "v"), copy_variables(graph, "a", "b")};
  CHECK(are_own == std::vector<bool>(3, true));
}

TEST_CASE("the names of common helpers do not capture a program's calls") {
  Graph graph;
  const Variable v = graph.variable<float>("v", {3}, init::zeros());
  const auto step = [](const Outputs& carry, const Output& /*step*/) { return ScanResult{.carry = carry}; };
  const std::vector<bool> are_own = {ones(graph, {2, 3}), scan_steps(step, {v}, 2),
                                     sparse_segment_weighted_sum(v, v, v, v, 1)};
  CHECK(are_own == std::vector<bool>(3, true));
}

TEST_CASE("the names of the ops for images do not capture a program's calls") {
  Graph graph;
  const Variable v = graph.variable<float>("v", {3}, init::zeros());
  CHECK(std::vector<bool>{hard_sigmoid(v), mish(v), group_norm(v, 2, v, v), batch_norm(v, v, v), resize(v, {2, 2}),
                          depth_to_space(v, 2)} == std::vector<bool>(6, true));
}

TEST_CASE("the names of transforms and solvers do not capture a program's calls") {
  Graph graph;
  const Variable v = graph.variable<float>("v", {3}, init::zeros());
  const auto same = [](const auto& x, const auto&... /*others*/) { return x; };
  const std::vector<bool> are_own = {vmap(same, {v}),
                                     find_root(same, v),
                                     implicit_solution(v, same),
                                     solve_ode(same, v, v),
                                     sparse_jacobian(v, v),
                                     sparse_hessian(v, v),
                                     jacobians(v, {v}),
                                     hessians(v, {v}),
                                     custom_gradients({v}, {v}, gradient_of_expansion),
                                     to_reals(v)};
  CHECK(are_own == std::vector<bool>(10, true));
}

}  // namespace program_with_own_names

namespace program_with_both_namespaces {

using namespace std;
using namespace symgrad;

TEST_CASE("the standard library's sort is still found beside ours") {
  vector<int> numbers = {3, 1, 2};
  sort(numbers.begin(), numbers.end());
  CHECK(numbers == vector{1, 2, 3});
  sort(numbers.data(), numbers.data() + 3, greater());
  CHECK(numbers == vector{3, 2, 1});

  Graph graph;
  Outputs values = {graph.placeholder<float>("b", {2}), graph.placeholder<float>("a", {2})};
  sort(values.begin(), values.end(), [](const Output& a, const Output& b) { return a.name() < b.name(); });
  CHECK(values[0].name() == "a:0");
  CHECK(sort(values[0]).shape() == Shape{2});
}

}  // namespace program_with_both_namespaces
