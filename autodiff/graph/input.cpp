#include "input.hpp"

#include "add_node.hpp"
#include "core_ops.hpp"

namespace symgrad {

using detail::Handles;

Input::Input(Location location) : location_(location) { detail::set_current_location(location); }
Input::Input(Literals literals, Location location) : value_(std::move(literals)), location_(location) {}
Input::Input(const Tensor& constant, Location location) : value_(constant), location_(location) {}
Input::Input(const Input&) = default;
Input::Input(Input&&) noexcept = default;
Input& Input::operator=(const Input&) = default;
Input& Input::operator=(Input&&) noexcept = default;
Input::~Input() = default;

void Input::set(const Output& value) { value_ = value; }

Output Input::output() const { return output_in(Inputs{*this}.graph()); }

Output Input::output_like(const Output& other) const { return output_in(other.graph(), other.dtype()); }

Output Input::output_in(const Graph& graph, std::optional<DType> wanted) const {
  detail::set_current_location(location_);
  if (value() != nullptr) {
    detail::require_in_graph(*value(), Handles::graph(graph));
    return *value();
  }
  return Graph(graph).constant(constant(wanted));
}

Tensor Input::constant(std::optional<DType> wanted) const {
  if (value() != nullptr) detail::fail("{} is not a constant", to_string(*value()));
  if (const Tensor* tensor = std::get_if<Tensor>(&value_)) return *tensor;
  const auto& [numbers, is_list] = std::get<Literals>(value_);
  if (!is_list && numbers.empty()) detail::throw_moved_from();
  const DType type = wanted.value_or(dtype());
  Tensor tensor = detail::allocate_tensor(type, is_list ? Shape{numbers.size()} : Shape());
  std::byte* element = detail::bytes_of(tensor);
  for (const detail::Literal& number : numbers) {
    if (!number.fits(type)) {
      detail::fail("the number {} does not fit {}, the dtype that its place calls for", number.text(), to_string(type));
    }
    number.store(type, element);
    element += size_of(type);
  }
  return tensor;
}

DType Input::dtype() const {
  detail::set_current_location(location_);
  if (value() != nullptr) return value()->dtype();
  if (const Tensor* constant = std::get_if<Tensor>(&value_)) return constant->dtype();
  DType widest = DType::int32;
  for (const detail::Literal& number : std::get<Literals>(value_).numbers) {
    if (number.natural_dtype() != DType::int32) widest = number.natural_dtype();
  }
  return widest;
}

Inputs::Inputs(std::initializer_list<Input> inputs) : inputs_(inputs) {}
Inputs::Inputs(std::vector<Input> inputs) : inputs_(std::move(inputs)) {}

void Inputs::push_back(Input input) { inputs_.push_back(std::move(input)); }

void detail::refuse_only_constants() { fail("no operand belongs to a graph; make one of them with Graph::constant"); }

Graph Inputs::graph() const {
  for (const Input& input : inputs_) detail::set_current_location(input.location());
  for (const Input& input : inputs_) {
    if (input.value() != nullptr) return input.value()->graph();
  }
  detail::refuse_only_constants();
}

Outputs Inputs::outputs() const {
  Outputs values;
  for (const Input& input : inputs_) values.push_back(input.output_in(values.empty() ? graph() : values[0].graph()));
  return values;
}

}  // namespace symgrad
