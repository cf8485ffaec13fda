#include "argument.hpp"

#include "../graph/node_data.hpp"
#include "../tensor/memory.hpp"

namespace symgrad {
namespace {

[[noreturn]] void refuse_for(std::string_view part, const detail::NodeData& target, const detail::ValueType& type,
                             std::string_view given) {
  const std::string where = target.location.file != nullptr && target.location.line != 0
                                ? fmt::format(" (made at {}:{})", target.location.file, target.location.line)
                                : "";
  detail::fail("{}{}{} takes {}, but was given {}", part, describe(target), where,
               detail::describe(type.dtype, to_shape(type.shape)), given);
}

}  // namespace

template <class Refuse>
void Argument::match_type(const detail::ValueType& type, detail::FedValue& fed, const Refuse& refuse) const {
  const auto store = [&](const detail::Literal& number, std::byte* element) {
    if (!number.fits(type.dtype)) refuse(fmt::format("the number {}", number.text()));
    number.store(type.dtype, element);
  };
  std::int64_t count = kind_ == Kind::number ? 1 : tensor_.size();
  fed.data = detail::bytes_of(tensor_);
  if (kind_ == Kind::number) {
    store(number_, fed.number);
    fed.data = fed.number;
  } else if (kind_ == Kind::list) {
    count = std::ssize(list_);
    fed.list = detail::allocate(count * size_of(type.dtype));
    for (std::int64_t i = 0; i < count; ++i) store(list_[i], fed.list.get() + i * size_of(type.dtype));
    fed.data = fed.list.get();
  } else if (tensor_.dtype() != type.dtype) {
    refuse(fmt::format("{}; nothing converts silently", detail::describe(tensor_.dtype(), tensor_.shape())));
  }
  if (kind_ == Kind::shaped) {
    fed.shape = detail::TensorAccess::shape(tensor_);
    const auto fits = [](std::int64_t given, Extent wanted) { return !wanted.is_known() || wanted == given; };
    if (std::equal(fed.shape.begin(), fed.shape.end(), type.shape.begin(), type.shape.end(), fits)) return;
    refuse(detail::describe(type.dtype, fed.shape));
  }
  detail::Dims dims;
  std::int64_t known = 1;
  int unknown = 0;
  for (const Extent extent : type.shape) {
    dims.push_back(extent.value());
    if (extent.is_known()) known *= extent.value();
    unknown += extent.is_known() ? 0 : 1;
  }
  if (unknown > 1) refuse(fmt::format("{} flat values, which cannot settle two extents; feed a Tensor", count));
  if (unknown == 0 || known == 0 ? count != known : count % known != 0) {
    refuse(kind_ == Kind::number ? "one number" : fmt::format("{} values", count));
  }
  std::replace(dims.begin(), dims.end(), any, known == 0 ? 0 : count / known);
  fed.shape = Shape::of(dims);
}

void Argument::match(const detail::NodeData& target, int slot, detail::FedValue& fed) const {
  const detail::ValueType& type = target.outputs[slot];
  match_type(type, fed, [&](std::string_view given) { refuse_for("", target, type, given); });
}

void Argument::match_rows(const detail::NodeData& variable, std::int64_t count, detail::FedValue& fed) const {
  detail::ValueType type = {variable.outputs[0].dtype, variable.outputs[0].shape};
  type.shape[0] = count;
  match_type(type, fed, [&](std::string_view given) { refuse_for("this write to rows of ", variable, type, given); });
}

Tensor Argument::owned(DType dtype, const detail::FedValue& fed) const {
  const std::shared_ptr<std::byte> data(detail::TensorAccess::memory(tensor_), const_cast<std::byte*>(fed.data));
  return detail::TensorAccess::adopt(dtype, fed.shape, data).owned();
}

}  // namespace symgrad
