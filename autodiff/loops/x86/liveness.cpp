#include "liveness.hpp"

#include <algorithm>

namespace symgrad::detail::loops::x86 {

Liveness::Liveness(const Steps& steps) : lives(steps.by_value.size()) {
  std::vector<char> is_needed(lives.size());
  order.reserve(steps.order.size());
  for (auto value = steps.order.rbegin(); value != steps.order.rend(); ++value) {
    const Step& step = steps.by_value[*value];
    if (is_needed[*value] == 0 && step.bank != Bank::none && step.action != Action::call_map) continue;
    order.push_back(*value);
    for (const int operand : step.in) {
      if (operand >= 0) is_needed[operand] = 1;
    }
  }
  std::ranges::reverse(order);
  std::vector<int> starts;  // The start times of the loops around a step, outermost first.
  std::vector<int> end_of(order.size());
  for (int time = 0; time < std::ssize(order); ++time) {
    lives[order[time]].birth = time;
    const Action action = steps.by_value[order[time]].action;
    if (action == Action::loop) starts.push_back(time);
    if (action != Action::end) continue;
    end_of[starts.back()] = time;
    starts.pop_back();
  }
  later_uses.resize(order.size());
  for (int time = static_cast<int>(order.size()) - 1; time >= 0; --time) {
    const Step& step = steps.by_value[order[time]];
    if (step.action == Action::end) starts.push_back(lives[step.in[0]].birth + 1);  // A counter comes just before.
    for (int i = 0; i < 4; ++i) later_uses[time][i] = step.in[i] >= 0 ? lives[step.in[i]].next_use : never;
    for (const int operand : step.in) {
      if (operand < 0) continue;
      Life& life = lives[operand];
      const auto entered = std::ranges::upper_bound(starts, life.birth);
      life.death = std::max(life.death, entered == starts.end() ? time : end_of[*entered]);
      life.next_use = time;
    }
    if (step.action != Action::loop) continue;
    loop_ends.push_back(end_of[time]);
    starts.pop_back();
  }
  std::ranges::reverse(loop_ends);
}

}  // namespace symgrad::detail::loops::x86
