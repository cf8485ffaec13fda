#include <symgrad/symgrad.hpp>
#include <symgrad/xtensor.hpp>

namespace sg = symgrad;

int main() {
  sg::write_safetensors("saved.safetensors", {.tensors = {{"x", sg::Tensor::from<float>({1, 2, 3, 4}, {2, 2})}}});
  const sg::Tensor tensor = sg::read_safetensors("saved.safetensors").tensors.at("x");
  const xt::xarray<float> doubled = 2 * sg::view<float>(tensor);
  fmt::print("{}\n", tensor);
  return doubled(1, 1) == 8 ? 0 : 1;
}
