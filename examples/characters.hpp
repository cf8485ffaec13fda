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

/// Splits at whole UTF-8 characters, so that a sample never holds half of one. The result's alphabet starts with
/// `earlier`, so that two texts can share their ids.
inline Characters characters_of(const std::string& text, const std::vector<std::string>& earlier = {}) {
  Characters result = {.ids = {}, .alphabet = earlier};
  std::unordered_map<std::string, int> known;
  for (const std::string& character : earlier) known.emplace(character, known.size());
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = end_of_character(text, start);
    const auto [entry, is_new] = known.try_emplace(text.substr(start, end - start), known.size());
    if (is_new) result.alphabet.push_back(entry->first);
    result.ids.push_back(entry->second);
  }
  return result;
}

/// The definitions of a class of WordNet's words, such as "noun", one on each line.
inline std::string wordnet_definitions(const std::string& word_class) {
  std::string definitions;
  std::istringstream lines(read_text("/usr/share/wordnet/data." + word_class));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t bar = line.find("| ");
    if (bar != std::string::npos) definitions += line.substr(bar + 2, line.find_last_not_of(' ') - bar - 1) + '\n';
  }
  return definitions;
}

}  // namespace corpus
