// The one header that users include. Arrays of xtensor need <symgrad/xtensor.hpp> as well.
#pragma once

#include "autodiff/io/formats/graph_def.hpp"
#include "autodiff/io/formats/npy.hpp"
#include "autodiff/io/formats/safetensors.hpp"
#include "autodiff/io/idx.hpp"
#include "autodiff/io/progress_bar.hpp"
#include "autodiff/tensor/format.hpp"
#include "autodiff/tensor/tensor.hpp"
