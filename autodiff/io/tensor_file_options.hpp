#pragma once

namespace symgrad {

/// How .npy, .npz and safetensors files are read.
struct TensorFileOptions {
  /// Reads these types as wider ones that hold them exactly: float16 and bfloat16 as float32; int8, int16 and uint16
  /// as int32; uint32 as int64, and uint64 too if its values fit. Otherwise they are an error.
  bool widen = false;
  /// Reads float16 and bfloat16 as they are, with or without `widen`.
  bool keep_16_bit = false;
};

}  // namespace symgrad
