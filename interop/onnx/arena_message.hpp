#pragma once

#include <google/protobuf/arena.h>

#include <memory>

namespace symgrad::detail {

/// Owns a protobuf message whose parts all lie in one arena. Protobuf's repeated fields are not exception safe: after
/// a failed allocation, their destructors may leak or crash. An arena frees its memory without running them.
template <class Message>
class ArenaMessage {
 public:
  Message& operator*() const { return *message_; }
  Message* operator->() const { return message_; }

 private:
  std::unique_ptr<google::protobuf::Arena> arena_ = std::make_unique<google::protobuf::Arena>();
  Message* message_ = Message::default_instance().New(arena_.get());
};

}  // namespace symgrad::detail
