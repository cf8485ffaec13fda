// The data of the transformer example: a text as a list of character ids.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "text_file.hpp"

namespace corpus {

struct Characters {
  std::vector<int> ids;
  /// The UTF-8 bytes of each id.
  std::vector<std::string> alphabet;
};

/// Splits at whole UTF-8 characters, so that a sample never holds half of one.
inline Characters characters_of(const std::string& text) {
  Characters result;
  std::unordered_map<std::string, int> known;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = end_of_character(text, start);
    const auto [entry, is_new] = known.try_emplace(text.substr(start, end - start), known.size());
    if (is_new) result.alphabet.push_back(entry->first);
    result.ids.push_back(entry->second);
  }
  return result;
}

/// The definitions of WordNet's nouns, one on each line.
inline std::string wordnet_definitions() {
  std::string definitions;
  std::istringstream lines(read_text("/usr/share/wordnet/data.noun"));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t bar = line.find("| ");
    if (bar != std::string::npos) definitions += line.substr(bar + 2, line.find_last_not_of(' ') - bar - 1) + '\n';
  }
  return definitions;
}

}  // namespace corpus
