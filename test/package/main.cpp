#include <symgrad/symgrad.hpp>
#include <symgrad/xtensor.hpp>

namespace sg = symgrad;

int main() {
  const sg::Tensor tensor = sg::Tensor::from<float>({1, 2, 3, 4}, {2, 2});
  const xt::xarray<float> doubled = 2 * sg::view<float>(tensor);
  fmt::print("{}\n", tensor);
  return doubled(1, 1) == 8 ? 0 : 1;
}
