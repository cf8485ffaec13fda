#pragma once

#include "steps.hpp"

namespace symgrad::detail::loops::x86 {

/// Where a value is when a step needs it.
struct Place {
  enum class Kind : std::uint8_t { nowhere, reg, frame, constant, argument };

  Kind kind = Kind::nowhere;
  int number = 0;  // A register's number within its bank, or else an offset in bytes.
  const Step* value = nullptr;

  bool is_register() const { return kind == Kind::reg; }
  explicit operator bool() const { return kind != Kind::nowhere; }
};

/// Gets the steps with their places, in order.
class Encoder {
 public:
  /// The result may have the register of an operand.
  virtual void encode(const Step& step, const Place& result, const std::array<Place, 4>& in) = 0;
  virtual void move(const Place& to, const Place& from) = 0;

 protected:
  ~Encoder() = default;
};

struct Storage {
  std::int64_t frame_bytes = 0;
  std::vector<Word> constants;
};

/// Allocates registers in one pass. `available` has a bit for each register of each bank. When they run out, the value
/// whose next use is furthest goes to the frame. Only an innermost loop without calls keeps values in registers from
/// one iteration to the next.
Storage allocate_registers(const Steps& steps, std::array<std::uint32_t, 3> available, Encoder& encoder);

}  // namespace symgrad::detail::loops::x86
