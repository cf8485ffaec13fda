#include "attr_proto.hpp"

#include <algorithm>

#include "tensorflow_ops.hpp"

namespace symgrad::detail {
namespace {

using Proto = proto::AttrValue;

template <class... Functions>
struct Overloads : Functions... {
  using Functions::operator()...;
};
template <class... Functions>
Overloads(Functions...) -> Overloads<Functions...>;

DType supported_dtype(int type, const std::string& name) {
  const auto stored = static_cast<proto::DataType>(type);
  if (const std::optional<DType> dtype = dtype_from_proto(stored)) return *dtype;
  throw InvalidArgument(fmt::format("the attr \"{}\" is {}, a type that symgrad lacks", name, type_name(stored)));
}

std::vector<DType> dtypes_attr(const proto::NodeDef& node, const std::string& name) {
  std::vector<DType> dtypes;
  for (const int type : require_attr(node, name, Proto::kList).list().type()) {
    dtypes.push_back(supported_dtype(type, name));
  }
  return dtypes;
}

AttrValue read_attr(const proto::NodeDef& node, const Attr& declared, ConstantBudget& budget) {
  const std::string& name = declared.name;
  const auto get = [&](Proto::ValueCase kind) -> const Proto& { return require_attr(node, name, kind); };
  const Overloads read = {
      [&](bool) -> AttrValue { return get(Proto::kB).b(); },
      [&](std::int64_t) -> AttrValue { return std::int64_t{get(Proto::kI).i()}; },
      [&](double) -> AttrValue { return double{get(Proto::kF).f()}; },
      [&](const std::string&) -> AttrValue { return std::string(get(Proto::kS).s()); },
      [&](DType) -> AttrValue { return dtype_attr(node, name); },
      [&](const Shape&) -> AttrValue {
        if (const std::optional<Shape> shape = shape_from_proto(get(Proto::kShape).shape())) return *shape;
        throw InvalidArgument(fmt::format("the attr \"{}\" needs a known rank", name));
      },
      [&](const std::vector<std::int64_t>&) -> AttrValue {
        const auto& list = get(Proto::kList).list().i();
        return std::vector<std::int64_t>(list.begin(), list.end());
      },
      [&](const std::vector<DType>&) -> AttrValue { return dtypes_attr(node, name); },
      [&](const Tensor&) -> AttrValue { return tensor_from_proto(get(Proto::kTensor).tensor(), budget); },
      [&](const BodyPointer&) -> AttrValue { throw InvalidArgument("an op with a body cannot be imported"); }};
  return std::visit(read, declared.value);
}

Proto attr_to_proto(const AttrValue& value) {
  Proto attr;
  const Overloads write = {
      [&](bool flag) { attr.set_b(flag); },
      [&](std::int64_t number) { attr.set_i(number); },
      [&](double number) { attr.set_f(static_cast<float>(number)); },
      [&](const std::string& text) { attr.set_s(text); },
      [&](DType dtype) { attr.set_type(to_proto(dtype)); },
      [&](const Shape& shape) { *attr.mutable_shape() = to_proto(shape); },
      [&](const std::vector<std::int64_t>& list) { attr.mutable_list()->mutable_i()->Add(list.begin(), list.end()); },
      [&](const std::vector<DType>& dtypes) {
        auto* list = attr.mutable_list();
        for (const DType dtype : dtypes) list->add_type(to_proto(dtype));
      },
      [&](const Tensor& tensor) { *attr.mutable_tensor() = to_proto(tensor); },
      [&](const BodyPointer&) { throw InvalidArgument("an op with a body cannot be exported"); }};
  std::visit(write, value);
  return attr;
}

// The attrs that follow from the inputs. A type variable takes the dtype of the first input that has it.
Attrs input_attrs(const Signature& signature, const std::vector<Value>& inputs) {
  const int repeats = signature.repeats(static_cast<int>(inputs.size())).value_or(0);
  Attrs attrs;
  auto input = inputs.begin();
  for (const Signature::Argument& argument : signature.inputs()) {
    std::vector<DType> dtypes(argument.is_repeated() ? repeats : 1);
    for (DType& dtype : dtypes) dtype = (input++)->type().dtype;
    if (is_random_key(argument)) continue;
    if (!argument.count.empty()) attrs.push_back({argument.count, std::int64_t{repeats}});
    if (argument.variable.empty() || std::ranges::find(attrs, argument.variable, &Attr::name) != attrs.end()) continue;
    Attr& attr = attrs.emplace_back();
    attr.name = argument.variable;
    argument.is_list ? attr.value = dtypes : attr.value = dtypes[0];
  }
  return attrs;
}

template <class T>
bool agree(const AttrValue& a, const AttrValue& b) {
  return !std::holds_alternative<T>(a) || std::get<T>(a) == std::get<T>(b);
}

}  // namespace

const Proto& require_attr(const proto::NodeDef& node, const std::string& name, Proto::ValueCase kind) {
  const auto found = node.attr().find(name);
  if (found == node.attr().end()) throw DataLoss(fmt::format("the attr \"{}\" is missing", name));
  if (found->second.value_case() == kind) return found->second;
  throw DataLoss(fmt::format("the attr \"{}\" must have the field \"{}\"", name,
                             std::string_view(Proto::descriptor()->FindFieldByNumber(kind)->name())));
}

DType dtype_attr(const proto::NodeDef& node, const std::string& name) {
  return supported_dtype(require_attr(node, name, Proto::kType).type(), name);
}

bool flag_or(const proto::NodeDef& def, const std::string& name, bool otherwise) {
  return def.attr().contains(name) ? require_attr(def, name, Proto::kB).b() : otherwise;
}

std::int64_t integer_or(const proto::NodeDef& def, const std::string& name, std::int64_t otherwise) {
  return def.attr().contains(name) ? require_attr(def, name, Proto::kI).i() : otherwise;
}

double float_or(const proto::NodeDef& def, const std::string& name, float otherwise) {
  return def.attr().contains(name) ? require_attr(def, name, Proto::kF).f() : otherwise;
}

std::string text_or(const proto::NodeDef& def, const std::string& name, std::string_view otherwise) {
  return std::string(def.attr().contains(name) ? std::string_view(require_attr(def, name, Proto::kS).s()) : otherwise);
}

Attrs read_attrs(const proto::NodeDef& node, const OpDef& op, ConstantBudget& budget) {
  Attrs attrs;
  for (const Attr& declared : op.attrs) {
    if (declared.required || node.attr().contains(declared.name)) {
      attrs.push_back({declared.name, read_attr(node, declared, budget)});
    }
  }
  return attrs;
}

void check_input_attrs(const proto::NodeDef& node, const OpDef& op, const std::vector<Value>& inputs) {
  ConstantBudget none(0);
  for (const Attr& actual : input_attrs(op.signature, inputs)) {
    if (!node.attr().contains(actual.name) && !tensorflow_requires(op.name, actual.name)) continue;
    const AttrValue stated = read_attr(node, actual, none);
    if (!agree<DType>(stated, actual.value)) {
      throw InvalidArgument(fmt::format("the attr \"{}\" is {}, but the input is {}", actual.name,
                                        to_string(std::get<DType>(stated)), to_string(std::get<DType>(actual.value))));
    }
    if (!agree<std::int64_t>(stated, actual.value) || !agree<std::vector<DType>>(stated, actual.value)) {
      throw InvalidArgument(fmt::format("the attr \"{}\" does not match the node's inputs", actual.name));
    }
  }
}

void write_attrs(const NodeData& node, proto::NodeDef& to) {
  auto& attrs = *to.mutable_attr();
  for (const Attr& attr : input_attrs(node.op->signature, node.inputs)) attrs[attr.name] = attr_to_proto(attr.value);
  for (const Attr& declared : node.op->attrs) attrs[declared.name] = attr_to_proto(find_attr(node, declared.name));
}

}  // namespace symgrad::detail
