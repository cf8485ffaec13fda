#include "cases.hpp"

#include <cmath>

namespace indexing {
namespace {

using sg::Output;
using sg::Outputs;

using Step = std::function<Outputs(const Outputs& carry, const Output& i)>;
// Runs the steps from 1 up to `count`, and gives the last carries.
using Loop = Outputs (*)(const Step& step, Outputs initial, const Output& count);
// Gives part `i` of `u`, perhaps with an axis of extent 1.
using Read = Output (*)(const Output& u, Part part, const Output& i);

Outputs by_scan(const Step& step, Outputs initial, const Output& count) {
  const auto body = [&](const Outputs& carry, const Outputs& i) { return sg::ScanResult{.carry = step(carry, i[0])}; };
  return sg::scan(body, initial, {sg::range(1, count)}).carry;
}

Outputs by_while(const Step& step, Outputs initial, const Output& count) {
  initial.push_back(sg::ones_like(count));
  const auto body = [&](const Outputs& carry) {
    Outputs next = step(carry, carry.back());
    next.push_back(carry.back() + 1);
    return next;
  };
  return sg::while_loop([&](const Outputs& carry) { return carry.back() < count; }, body, initial);
}

int axis_of(Part part) { return part == Part::column ? 1 : 0; }

Output along_axis(const Output& u, Part part, const sg::Subscript& subscript) {
  return part == Part::column ? sg::slice(u, {sg::Slice{}, subscript}) : sg::slice(u, {subscript});
}

Output by_index(const Output& u, Part part, const Output& i) { return along_axis(u, part, i); }
Output by_range(const Output& u, Part part, const Output& i) { return along_axis(u, part, sg::Slice{i, i + 1}); }
Output by_gather(const Output& u, Part part, const Output& i) { return sg::gather(u, i, axis_of(part)); }

Output by_block(const Output& u, Part part, const Output& i) {
  if (part == Part::element) return sg::block(u, {i}, {1});
  return part == Part::row ? sg::block(u, {i, 0}, {1, width}) : sg::block(u, {0, i}, {width, 1});
}

Output with_part(const Output& u, Part part, const Output& i, const Output& values) {
  if (part == Part::element) return sg::scatter_update(u, sg::expand_dims(i, 0), sg::reshape(values, sg::Shape{}));
  const Output flat = sg::reshape(values, {width});
  if (part == Part::row) return sg::scatter_update(u, sg::expand_dims(i, 0), flat);
  const Output rows = sg::range(0, u.graph().constant<std::int64_t>(width));
  return sg::scatter_update(u, sg::stack({rows, sg::broadcast_to(i, {width})}, 1), flat);
}

Output sum_of_squares(const Output& x) { return sg::reduce_sum(sg::square(x)); }

Output build(Loop loop, Read read, Part part, Use use, const Output& x) {
  const Output count = sg::dim(x, axis_of(part));
  const Output zero = x.graph().constant(0.0);
  const Step captured = [&](const Outputs& c, const Output& i) {
    return Outputs{c[0] + sum_of_squares(read(x, part, i))};
  };
  const Step carried = [&](const Outputs& c, const Output& i) {
    return Outputs{c[0] + sum_of_squares(read(c[1], part, i)), c[1]};
  };
  const Step updated = [&](const Outputs& c, const Output& i) {
    return Outputs{with_part(c[0], part, i, read(c[0], part, i) + 0.5 * sg::square(read(c[0], part, i - 1)))};
  };
  const Step written = [&](const Outputs& c, const Output& i) {
    const Output next = sg::cos(c[1]);
    return Outputs{with_part(c[0], part, i, next), next};
  };
  if (use == Use::captured) return loop(captured, {zero}, count)[0];
  if (use == Use::carried) return loop(carried, {zero, x}, count)[0];
  if (use == Use::updated) return sum_of_squares(loop(updated, {x}, count)[0]);
  return sum_of_squares(loop(written, {x, along_axis(x, part, 0)}, count)[0]);
}

template <class T>
using Named = std::vector<std::pair<const char*, T>>;

// A line is the same element of every part. Lines are independent, so each is computed by itself.
Expected expected_for_line(Use use, std::vector<double> u) {
  const bool writes = use == Use::updated || use == Use::written;
  for (std::size_t i = 1; writes && i < u.size(); ++i) {
    u[i] = use == Use::updated ? u[i] + 0.5 * u[i - 1] * u[i - 1] : std::cos(u[i - 1]);
  }
  Expected line = {.gradient = std::vector<double>(u.size())};
  for (std::size_t i = writes ? 0 : 1; i < u.size(); ++i) {
    line.value += u[i] * u[i];
    line.gradient[i] = 2 * u[i];
  }
  for (std::size_t i = u.size() - 1; writes && i > 0; --i) {
    line.gradient[i - 1] += line.gradient[i] * (use == Use::updated ? u[i - 1] : -std::sin(u[i - 1]));
    if (use == Use::written) line.gradient[i] = 0;
  }
  return line;
}

}  // namespace

std::vector<Case> all_cases() {
  const Named<Loop> loops = {{"scan", by_scan}, {"while", by_while}};
  const Named<Use> uses = {
      {"captured", Use::captured}, {"carried", Use::carried}, {"updated", Use::updated}, {"written", Use::written}};
  const Named<Read> reads = {{"index", by_index}, {"range", by_range}, {"gather", by_gather}, {"block", by_block}};
  const Named<Read> no_read = {{"scatter", nullptr}};
  const Named<Part> parts = {{"element", Part::element}, {"row", Part::row}, {"column", Part::column}};
  std::vector<Case> cases;
  for (const auto& loop : loops) {
    for (const auto& use : uses) {
      for (const auto& read : use.second == Use::written ? no_read : reads) {
        for (const auto& part : parts) {
          const auto function = [=](const Output& x) {
            return build(loop.second, read.second, part.second, use.second, x);
          };
          const std::string name = fmt::format("{}/{}/{}/{}", loop.first, use.first, read.first, part.first);
          cases.push_back({name + "/static", part.second, use.second, true, function});
          cases.push_back({name + "/any", part.second, use.second, false, function});
        }
      }
    }
  }
  return cases;
}

sg::Shape shape_for(Part part, std::int64_t count) {
  if (part == Part::element) return {count};
  return part == Part::row ? sg::Shape{count, width} : sg::Shape{width, count};
}

Expected expected_for(Part part, Use use, const std::vector<double>& x) {
  const std::size_t lines = part == Part::element ? 1 : width;
  const std::size_t count = x.size() / lines;
  Expected expected = {.gradient = std::vector<double>(x.size())};
  for (std::size_t k = 0; k < lines; ++k) {
    const auto place = [&](std::size_t i) { return part == Part::column ? k * count + i : i * lines + k; };
    std::vector<double> u(count);
    for (std::size_t i = 0; i < count; ++i) u[i] = x[place(i)];
    const Expected line = expected_for_line(use, u);
    expected.value += line.value;
    for (std::size_t i = 0; i < count; ++i) expected.gradient[place(i)] = line.gradient[i];
  }
  return expected;
}

}  // namespace indexing
