#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <memory>
#include <symgrad/gradients/registry.hpp>
#include <symgrad/interop/tensorflow/tensorflow_ops.hpp>
#include <symgrad/ops/op_table.hpp>

#include "command.hpp"

namespace symgrad::cli {
namespace {

using OpRow = std::array<std::string, 5>;

// The dtypes of the op's type variable, dtype or T, if it has one, and otherwise of its first operand or result.
std::string dtypes_of(const Signature& signature) {
  std::vector<Signature::Argument> arguments = signature.inputs();
  arguments.insert(arguments.end(), signature.outputs().begin(), signature.outputs().end());
  if (arguments.empty()) return "";
  auto main = std::ranges::find(arguments, "dtype", &Signature::Argument::variable);
  if (main == arguments.end()) main = std::ranges::find(arguments, "T", &Signature::Argument::variable);
  std::vector<std::string_view> names;
  for (const DType dtype : (main == arguments.end() ? arguments[0] : *main).dtypes()) names.push_back(to_string(dtype));
  return names.size() == detail::dtype_count ? "all" : fmt::format("{}", fmt::join(names, " "));
}

// Only TensorFlow's ops reach a graph file. The attrs of the others are internal, and may change.
std::string attrs_of(const OpDef& op) {
  if (!detail::tensorflow_has(op.name)) return "";
  std::vector<std::string_view> names;
  for (const Attr& attr : op.attrs) names.push_back(attr.name);
  return fmt::format("{}", fmt::join(names, " "));
}

std::vector<OpRow> op_rows() {
  const GradientRegistry registry = standard_gradients();
  std::vector<OpRow> rows = {{"Op", "Dtypes", "Gradient", "In TensorFlow", "Attrs"}};
  for (const auto& [name, op] : detail::standard_ops().all()) {
    const GradientFunction* rule = registry.find(name);
    const char* gradient = rule == nullptr ? "missing" : *rule ? "yes" : "none";
    rows.push_back(
        {op->name, dtypes_of(op->signature), gradient, detail::tensorflow_has(name) ? "yes" : "no", attrs_of(*op)});
  }
  return rows;
}

void print_markdown(const std::vector<OpRow>& rows) {
  for (const OpRow& row : rows) {
    fmt::print("| {} |\n", fmt::join(row, " | "));
    if (&row == rows.data()) fmt::print("|---|---|---|---|---|\n");
  }
}

void print_columns(const std::vector<OpRow>& rows) {
  std::array<std::size_t, std::tuple_size_v<OpRow>> widths = {};
  for (const OpRow& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const OpRow& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace

Command ops_command() {
  const auto markdown = std::make_shared<bool>();
  return {"ops",
          "List the ops, with their dtypes and whether they have a gradient",
          {{"--markdown", "As a Markdown table", markdown.get()}},
          [markdown] { (*markdown ? print_markdown : print_columns)(op_rows()); }};
}

}  // namespace symgrad::cli
