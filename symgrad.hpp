// The one header that users include. Arrays of xtensor need <symgrad/xtensor.hpp> as well.
#pragma once

#include "autodiff/tensor/format.hpp"
#include "autodiff/tensor/tensor.hpp"
