#pragma once

namespace symgrad {

/// How .npy, .npz and safetensors files are read.
struct TensorFileOptions {
  /// Accepts types that symgrad lacks but can hold exactly: float16 and bfloat16 as float32; int8, int16 and uint16 as
  /// int32; uint32 as int64, and uint64 too if its values fit. Otherwise they are an error.
  bool widen = false;
};

}  // namespace symgrad
