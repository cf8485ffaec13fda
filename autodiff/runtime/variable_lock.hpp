#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace symgrad::detail {

/// Guards the variables of a Session. Writers take a `Turn` for their whole run, but keep readers out only for the
/// `Exclusive` part, the commit.
///
/// Neither side starves: a commit stops new readers from entering, and those who waited enter before the next one.
class VariableLock {
 public:
  /// A read of up to this duration may overtake a commit that is waiting for a long one.
  static constexpr std::chrono::microseconds brief_read{500};

  /// What this thread holds, so that a callback of a run may read the same Session, and is refused if it writes.
  class Hold {
   public:
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

   protected:
    Hold(VariableLock& lock, bool is_turn);
    ~Hold();
    bool is_within(bool turn) const;
    VariableLock& lock_;

   private:
    bool is_turn_;
    Hold* outer_;
  };

  /// While it lives, no variable changes.
  class Shared : Hold {
   public:
    Shared(VariableLock& lock, bool is_brief);
    ~Shared();

   private:
    std::atomic<int>* count_ = nullptr;
  };

  /// While it lives, no other thread changes the value of a variable, or moves one that is dense. First come, first
  /// served.
  class Turn : Hold {
   public:
    explicit Turn(VariableLock& lock);
    ~Turn();
  };

  /// While it lives, nobody reads. Without a Turn, it allows only making a variable dense.
  class Exclusive : Hold {
   public:
    explicit Exclusive(VariableLock& lock);
    ~Exclusive();
  };

 private:
  enum class Gate { open, brief_only, closed };

  bool admits(Gate gate, bool is_brief) const { return gate == Gate::open || (gate == Gate::brief_only && is_brief); }
  std::atomic<int>* try_to_enter(bool is_brief);
  std::atomic<int>& enter(bool is_brief);
  void leave(std::atomic<int>& count);
  void close();
  void open();

  alignas(64) std::atomic<Gate> gate_ = Gate::open;
  std::atomic<int> readers_ = 0;
  std::atomic<int> overtakers_ = 0;  // Readers that entered while the gate was open to brief ones only.
  std::atomic<int> sleeping_readers_ = 0;
  std::atomic<bool> closer_sleeps_ = false;

  alignas(64) std::atomic<std::uint32_t> next_turn_ = 0;
  std::atomic<std::uint32_t> current_turn_ = 0;
  std::mutex closer_;

  std::mutex sleep_mutex_;
  std::condition_variable gate_changed_;
  std::condition_variable reader_left_;
  std::uint64_t openings_ = 0;
};

}  // namespace symgrad::detail
