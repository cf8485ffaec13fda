// A StateReport for people and for programs.
#include <fmt/ranges.h>
#include <ostream>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "../../autodiff/io/context.hpp"
#include "state_report.hpp"

namespace symgrad {
namespace {

using Cells = std::vector<std::string>;

using detail::printable;  // A name from a file must not move a terminal's cursor.

std::string short_number(double number) { return std::isnan(number) ? "-" : fmt::format("{:.3g}", number); }

std::string short_size(std::int64_t bytes) {
  auto size = static_cast<double>(bytes);
  int unit = 0;
  for (; size >= 999.5; size /= 1000) ++unit;
  return fmt::format("{:.3g} {}B", size, unit == 0 ? "" : std::string(1, " kMGTPE"[unit]));
}

// Heights follow the logarithm of the counts, so that one stray element shows beside a million.
std::string bars(const std::vector<std::int64_t>& counts) {
  constexpr std::array blocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  if (counts.size() < 2) return line;
  const double tallest = std::log(std::max<std::int64_t>(std::ranges::max(counts), 2));
  for (const std::int64_t count : counts)
    line += count == 0 ? "·" : blocks[std::lround(std::log(count) / tallest * (blocks.size() - 1))];
  return line;
}

Cells cells_of(const StateEntry& entry, bool has_steps, bool has_changes) {
  const Summary& s = entry.summary;
  const std::string label =
      entry.of.empty() ? printable(entry.name) : fmt::format("  {} ({})", printable(entry.name), printable(entry.slot));
  const auto out_of_rows = [&](std::optional<std::int64_t> rows) {
    return rows && entry.shape.rank() > 0 ? fmt::format("{}/{}", *rows, entry.shape[0]) : "-";
  };
  Cells cells = {label, detail::describe(entry.dtype, entry.shape), short_size(entry.bytes)};
  for (const double bound : {s.minimum, s.maximum})
    cells.push_back(is_float(entry.dtype) || std::isnan(bound) ? short_number(bound) : fmt::format("{:.0f}", bound));
  for (const double number : {s.mean, s.norm}) cells.push_back(entry.shape.rank() > 0 ? short_number(number) : "-");
  for (const std::int64_t count : {s.zeros, s.infinities, s.nans}) cells.push_back(std::to_string(count));
  cells.push_back(out_of_rows(entry.rows_touched));
  for (const std::optional<double>& figure : {entry.next_step.relative, entry.next_step.effective_rate}) {
    if (has_steps) cells.push_back(figure ? fmt::format("{:.3g}", *figure) : "-");
  }
  if (const std::optional<StateChange>& change = entry.change) {
    cells.insert(cells.end(), {short_number(change->norm), short_number(change->relative), out_of_rows(change->rows)});
  } else if (has_changes) {
    cells.insert(cells.end(), 3, "-");
  }
  cells.push_back(bars(s.histogram));
  return cells;
}

// The first two columns are text, the last is not padded, and those between are numbers.
std::string lay_out(const std::vector<Cells>& lines) {
  const auto starts_letter = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  std::vector<std::int64_t> widths(lines[0].size() - 1);
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max<std::int64_t>(widths[i], std::ranges::count_if(cells[i], starts_letter));
  }
  std::string text;
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      text += i < 2 ? fmt::format("{:<{}}  ", cells[i], widths[i]) : fmt::format("{:>{}}  ", cells[i], widths[i]);
    text += cells.back();
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string name_list(const char* heading, Cells names) {
  std::ranges::transform(names, names.begin(), printable);
  return names.empty() ? "" : fmt::format("\n{}: {}", heading, fmt::join(names, ", "));
}

}  // namespace

std::string to_string(const StateReport& report) {
  const bool has_changes = std::ranges::any_of(report.entries, [](const auto& e) { return e.change.has_value(); });
  const bool has_steps = std::ranges::any_of(
      report.entries, [](const auto& e) { return e.next_step.relative || e.next_step.effective_rate; });
  std::vector<Cells> lines = {
      {"name", "type", "size", "min", "max", "mean", "norm", "zeros", "inf", "NaN", "rows touched", "histogram"}};
  if (has_steps) lines[0].insert(lines[0].end() - 1, {"next step", "effective rate"});
  if (has_changes) lines[0].insert(lines[0].end() - 1, {"change", "relative", "rows changed"});
  Cells not_finite;
  Cells unchanged;
  std::int64_t bytes = 0;
  for (const StateEntry& entry : report.entries) {
    lines.push_back(cells_of(entry, has_steps, has_changes));
    bytes += entry.bytes;
    if (entry.summary.infinities + entry.summary.nans > 0) not_finite.push_back(entry.name);
    if (entry.change && entry.change->elements == 0) unchanged.push_back(entry.name);
  }
  return lay_out(lines) + fmt::format("variables: {}, in all {}", report.entries.size(), short_size(bytes)) +
         name_list("with inf or NaN", not_finite) + name_list("unchanged", unchanged) +
         name_list("only here", report.only_here) + name_list("only in the other", report.only_in_other) +
         name_list("with another dtype or shape in the other", report.mismatched);
}

std::string to_json(const StateReport& report) {
  using Json = nlohmann::ordered_json;
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const auto or_null = [](const auto& number) { return number ? Json(*number) : Json(); };
  Json entries = Json::array();
  for (const StateEntry& e : report.entries) {
    const Summary& s = e.summary;
    entries.push_back(
        {{"name", e.name},
         {"owner", text_or_null(e.owner)},
         {"slot", text_or_null(e.slot)},
         {"of", text_or_null(e.of)},
         {"dtype", std::string(to_string(e.dtype))},
         {"shape", std::vector(e.shape.begin(), e.shape.end())},
         {"bytes", e.bytes},
         {"minimum", s.minimum},
         {"maximum", s.maximum},
         {"mean", s.mean},
         {"norm", s.norm},
         {"zeros", s.zeros},
         {"infinities", s.infinities},
         {"nans", s.nans},
         {"histogram", s.histogram},
         {"rows_touched", or_null(e.rows_touched)},
         {"change", nullptr},
         {"next_step",
          {{"relative", or_null(e.next_step.relative)}, {"effective_rate", or_null(e.next_step.effective_rate)}}}});
    if (const std::optional<StateChange>& c = e.change) {
      entries.back()["change"] = {{"norm", c->norm},
                                  {"largest", c->largest},
                                  {"relative", c->relative},
                                  {"elements", c->elements},
                                  {"rows", c->rows}};
    }
  }
  const Json all = {{"entries", entries},
                    {"only_here", report.only_here},
                    {"only_in_other", report.only_in_other},
                    {"mismatched", report.mismatched}};
  return all.dump(2, ' ', false, Json::error_handler_t::replace);
}

std::ostream& operator<<(std::ostream& stream, const StateReport& report) { return stream << to_string(report); }

}  // namespace symgrad
