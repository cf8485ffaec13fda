// Reading the tensors that the test data holds as JSON.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <symgrad/autodiff/tensor/tensor.hpp>

namespace symgrad::test {

/// A number, a bool, or "nan", "inf" or "-inf".
inline double number_from(const nlohmann::json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

/// From `{dtype, shape, values}`.
inline Tensor tensor_from(const nlohmann::json& json) {
  auto dtype = DType::float32;
  while (dtype != detail::all_dtypes.back() && to_string(dtype) != json.at("dtype").get<std::string>()) {
    dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  }
  return detail::with_element(dtype, [&]<class T>(T) {
    std::vector<T> values;
    for (const nlohmann::json& value : json.at("values")) {
      values.push_back(value.is_number_integer() ? static_cast<T>(value.get<std::int64_t>())
                                                 : static_cast<T>(number_from(value)));
    }
    return Tensor::from(values, json.at("shape").get<std::vector<std::int64_t>>());
  });
}

}  // namespace symgrad::test
