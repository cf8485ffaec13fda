// The data of the wordnet example: labelled texts, read from a file and turned into word ids.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "text_file.hpp"

namespace corpus {

struct Record {
  std::string label, text;
};

struct Example {
  std::int64_t label;
  std::vector<std::int64_t> words;
};

struct Dataset {
  std::vector<Example> train, test;
  std::int64_t words = 0, classes = 0;
};

/// The words of several texts in one list; `bags` says which text each came from.
struct Batch {
  std::vector<std::int64_t> words, labels;
  std::vector<std::int32_t> bags;
};

inline Batch batch_of(const std::vector<Example>& examples, std::span<const std::int64_t> chosen) {
  Batch batch;
  for (const std::int64_t index : chosen) {
    batch.words.insert(batch.words.end(), examples[index].words.begin(), examples[index].words.end());
    batch.bags.resize(batch.words.size(), static_cast<std::int32_t>(batch.labels.size()));
    batch.labels.push_back(examples[index].label);
  }
  return batch;
}

/// The lines of a text file, with A to Z in lower case.
inline std::vector<std::string> read_lines(const std::filesystem::path& path) {
  std::vector<std::string> lines(1);
  for (const char letter : read_text(path)) {
    if (letter == '\n') {
      lines.emplace_back();
    } else {
      lines.back() += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
  }
  return lines;
}

/// A field without the spaces and quotes that editors and spreadsheets put around it.
inline std::string trimmed(std::string_view field) {
  constexpr std::string_view padding = " \t\"";
  const std::size_t first = field.find_first_not_of(padding);
  if (first == std::string_view::npos) return {};
  return std::string(field.substr(first, field.find_last_not_of(padding) + 1 - first));
}

/// Each word sense of WordNet: its lexical class, and its definition.
inline std::vector<Record> read_wordnet(const std::filesystem::path& folder) {
  std::vector<Record> records;
  for (const char* name : {"data.noun", "data.verb", "data.adj", "data.adv"}) {
    for (const std::string& line : read_lines(folder / name)) {
      if (line.empty() || line[0] == ' ') continue;  // The licence.
      const std::size_t label = line.find(' ') + 1;
      records.push_back({line.substr(label, line.find(' ', label) - label), line.substr(line.find('|') + 1)});
    }
  }
  return records;
}

/// Lines of `label<TAB>text`. Blank lines are skipped, and so is a header whose first column is "label".
inline std::vector<Record> read_labelled_lines(const std::filesystem::path& path) {
  std::vector<Record> records;
  int number = 0;
  for (const std::string& line : read_lines(path)) {
    ++number;
    if (trimmed(line).empty()) continue;
    const std::size_t tab = line.find('\t');
    const std::string label = trimmed(line.substr(0, tab));
    if (tab == std::string::npos || label.empty()) {
      throw std::runtime_error(fmt::format("{}:{}: this line has no {}; each line must be label<TAB>text",
                                           path.string(), number, label.empty() ? "label" : "tab"));
    }
    const std::string text = trimmed(line.substr(tab + 1));
    if (!records.empty() || label != "label") {
      records.push_back({label, text});
    } else if (text.find('\t') != std::string::npos) {
      throw std::runtime_error(fmt::format("{}:{}: keep only two columns, label<TAB>text", path.string(), number));
    }
  }
  return records;
}

/// True for a to z and for non-ASCII characters, except the ranges that hold spaces and punctuation.
inline bool is_letter(std::string_view character) {
  const auto lead = static_cast<unsigned char>(character[0]);
  if (lead < 0x80) return lead >= 'a' && lead <= 'z';
  return lead != 0xC2 && lead != 0xE2 && !character.starts_with("\xE3\x80");
}

/// Calls `visit` with each run of letters.
template <class Visit>
void for_each_word(std::string_view text, const Visit& visit) {
  std::string word;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = end_of_character(text, start);
    const std::string_view character = text.substr(start, end - start);
    if (is_letter(character)) {
      word += character;
    } else if (!word.empty()) {
      visit(std::exchange(word, {}));
    }
  }
  if (!word.empty()) visit(word);
}

/// Names the labels that only one record has, which a title, a typing error or swapped columns would give.
inline void warn_of_single_labels(const std::vector<Record>& records) {
  std::unordered_map<std::string, int> uses;
  for (const Record& record : records) ++uses[record.label];
  const auto is_single = [&](const Record& record) { return uses.at(record.label) == 1; };
  const auto first = std::ranges::find_if(records, is_single);
  if (first == records.end()) return;
  fmt::print(stderr, "warning: labels with only one text: {}, such as {:?}. Each line must be label<TAB>text\n",
             std::ranges::count_if(records, is_single), first->label);
}

/// Every tenth record is kept for the test, without the words that training never sees.
inline Dataset encode(const std::vector<Record>& records) {
  if (records.size() < 10) {
    throw std::runtime_error(fmt::format("every tenth record is for the test, but there are only {}", records.size()));
  }
  std::unordered_map<std::string, std::int64_t> labels;
  std::unordered_map<std::string, std::int64_t> words;
  const auto id_in = [](auto& ids, const std::string& key) { return ids.try_emplace(key, ids.size()).first->second; };
  Dataset data;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (i % 10 == 9) continue;
    Example& example = data.train.emplace_back(Example{id_in(labels, records[i].label), {}});
    for_each_word(records[i].text, [&](const std::string& word) { example.words.push_back(id_in(words, word)); });
  }
  for (std::size_t i = 9; i < records.size(); i += 10) {
    Example& example = data.test.emplace_back(Example{id_in(labels, records[i].label), {}});
    for_each_word(records[i].text, [&](const std::string& word) {
      if (const auto known = words.find(word); known != words.end()) example.words.push_back(known->second);
    });
  }
  data.words = std::ssize(words);
  data.classes = std::ssize(labels);
  if (data.words == 0) throw std::runtime_error("the texts have no words");
  if (data.classes == std::ssize(records)) {
    throw std::runtime_error("no two records have the same label; the label must come first, then a tab and the text");
  }
  warn_of_single_labels(records);
  return data;
}

}  // namespace corpus
