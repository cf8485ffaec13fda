// A filter of system calls cannot be taken off a process again.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>

#include "support/emitter.hpp"
#include "support/numbers.hpp"

namespace symgrad::test {
namespace {

// False if the system has no such filters, as under an emulator.
bool forbid_executable_memory() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
                         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                         BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter = {std::size(rules), rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

// A region, a loop over scalars, their gradients and an update. Returns the results and the plan.
std::pair<std::vector<Tensor>, std::string> train_one_step() {
  Graph graph;
  const Variable w = graph.variable<double>("w", {50, 40}, init::glorot_uniform());
  const Output rows = reduce_sum(tanh(w - reduce_mean(w, {.axes = {1}, .keep_dims = true})), {.axes = {1}});
  const auto step = [](const Outputs& c, const Outputs& x) { return ScanResult{{sin(c[0]) + x[0] * x[0]}, {}}; };
  const Output loss = scan(step, {0.5}, {rows}).carry[0];
  const Operation train = Adam().minimize(loss);
  Session session(graph, {.threads = 2});
  session.initialize_variables();
  const Profiler profiler;
  const Tensor value = session.run({}, {loss}, {train})[0];
  return {{value, session.read(w)}, profiler.plan()};
}

TEST_CASE("a process that may not map executable memory interprets its kernels, with the same bits") {
  const auto [emitted, first_plan] = train_one_step();
  CHECK_THAT(first_plan, ContainsSubstring(has_emitter() ? "emitted:" : "interpreted:"));
  if (!forbid_executable_memory()) {
    WARN("the system has no seccomp filters");
    return;
  }
  const auto [interpreted, second_plan] = train_one_step();
  CHECK_THAT(second_plan, ContainsSubstring("interpreted:") && !ContainsSubstring("emitted:"));
  CHECK(std::ranges::equal(emitted, interpreted, detail::same_bits));
}

}  // namespace
}  // namespace symgrad::test
