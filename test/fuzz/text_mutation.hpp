// Random bytes seldom get a text graph past the parser. These changes keep its syntax, and so reach the ops.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace symgrad::test {

class TextGraphMutator {
 public:
  /// Changes, drops or repeats one field of `text`, whose tokens are separated by spaces.
  std::string mutate(const std::string& text, unsigned seed) {
    random_.seed(seed);
    std::istringstream stream(text);
    Words words(std::istream_iterator<std::string>(stream), {});
    const auto is_key = [](const std::string& word) { return word == "{" || word.ends_with(':'); };
    const auto key = std::find_if(words.begin() + 1 + below(words.size() - 1), words.end() - 1, is_key);
    if (key == words.end() - 1) return text;
    if (*key == "{") {
      drop_or_repeat(words, key - 1, end_of_block(key, words.end()));
    } else if (below(8) == 0) {
      drop_or_repeat(words, key, key + 2);
    } else {
      change_value(words, key);
    }
    std::string result;
    for (const std::string& word : words) result += word + ' ';
    return result;
  }

 private:
  using Words = std::vector<std::string>;

  std::ptrdiff_t below(std::size_t count) { return static_cast<std::ptrdiff_t>(random_() % count); }

  static Words::iterator end_of_block(Words::iterator word, Words::iterator end) {
    for (int depth = 0; word != end; ++word) {
      if (*word == "{") ++depth;
      if (*word == "}" && --depth == 0) return word + 1;
    }
    return end;
  }

  void drop_or_repeat(Words& words, Words::iterator first, Words::iterator last) {
    const Words field(first, last);
    below(2) == 0 ? words.erase(first, last) : words.insert(last, field.begin(), field.end());
  }

  /// A number becomes one at some edge, and anything else a value that its key has had in any graph.
  void change_value(Words& words, Words::iterator key) {
    static const Words numbers = {"0",
                                  "0",
                                  "1",
                                  "2",
                                  "3",
                                  "17",
                                  "-1",
                                  "-2",
                                  "-5",
                                  "65536",
                                  "64",
                                  "2147483647",
                                  "4294967296",
                                  "-2147483648",
                                  "4611686018427387904",
                                  "9223372036854775807",
                                  "-9223372036854775808"};
    const std::string old = std::move(key[1]);
    Words& seen = seen_[*key];
    if (seen.size() < 500 && std::ranges::find(seen, old) == seen.end()) seen.push_back(old);
    const Words& choices = old.find_first_of("-0123456789") == 0 ? numbers : seen;
    key[1] = choices[below(choices.size())];
    if (below(2) == 0) return;
    // Extents and dtypes must mostly change together.
    for (std::size_t i = 1; i < words.size(); ++i) {
      if (words[i - 1] == *key && words[i] == old) words[i] = key[1];
    }
  }

  std::mt19937 random_;
  std::map<std::string, Words> seen_;
};

}  // namespace symgrad::test
