#include "../../examples/characters.hpp"
#include "../../examples/wordnet_corpus.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace symgrad::test {
namespace {

using Words = std::vector<std::string>;

// Each label, followed by the words of its text.
Words labels_and_words(const std::string& contents) {
  const TemporaryFolder folder;
  std::ofstream(folder / "mes données.tsv", std::ios::binary) << contents;
  Words words;
  for (const corpus::Record& record : corpus::read_labelled_lines(folder / "mes données.tsv")) {
    words.push_back(record.label);
    corpus::for_each_word(record.text, [&](const std::string& word) { words.push_back(word); });
  }
  return words;
}

TEST_CASE("labelled text reads the same however it was saved") {
  const std::string contents = GENERATE(as<std::string>(), "a\tone two\nb\tthree", "a\tone two\rb\tthree\r",
                                        "\xEF\xBB\xBFLabel\tText\t\r\nA\tOne, two.\r\n\t\r\nb \tthree\r\n\x1a",
                                        "\"a\"\t\"“one”\u00A0two\"\nb\t—three\n");
  CHECK(labels_and_words(contents) == Words{"a", "one", "two", "b", "three"});
}

TEST_CASE("words and characters of any alphabet stay whole") {
  CHECK(labels_and_words("a\tcafé, мир。世界") == Words{"a", "café", "мир", "世界"});
  CHECK(corpus::characters_of("é世é").ids == std::vector{0, 1, 0});
  CHECK(corpus::characters_of("é世é", {"a", "世"}).ids == std::vector{2, 1, 2});
}

TEST_CASE("labelled text of another layout is refused with its line") {
  CHECK_ERROR(labels_and_words("a\tone\nb,two"), std::runtime_error, "données.tsv:2", "no tab");
  CHECK_ERROR(labels_and_words("label\tid\ttext\na\tx1\tone"), std::runtime_error, "données.tsv:1", "two columns");
}

}  // namespace
}  // namespace symgrad::test
