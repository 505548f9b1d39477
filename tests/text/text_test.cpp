#include <random>

#include "support/support.hpp"
#include "text/command_template.hpp"
#include "text/escape.hpp"
#include "text/line_splitter.hpp"
#include "text/units.hpp"

namespace spillway::tests {
namespace {

TEST(Units, DurationsNeedAUnit) {
  EXPECT_EQ(text::parse_duration("1h30m"), 90min);
  EXPECT_EQ(text::parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(text::parse_duration("250 ms"), 250ms);
  for (const char* bad : {"", "600", "s", "-1s", "1x", "1e3s", "1m30", "99999999999d", "nans"}) {
    EXPECT_EQ(text::parse_duration(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(text::format_duration(3725s), "1h2m");
  EXPECT_EQ(text::format_duration(1500ms), "1.5s");
}

TEST(Units, SizesTellBinaryFromDecimal) {
  EXPECT_EQ(text::parse_size("16MiB"), 16U << 20U);
  EXPECT_EQ(text::parse_size("1.5GB"), 1'500'000'000U);
  EXPECT_EQ(text::parse_size("16"), std::nullopt);
  EXPECT_EQ(text::format_size(1536), "1.5KiB");
}

TEST(Escape, NothingReachesATerminalAsAControl) {
  EXPECT_EQ(text::printable("é\x1b[1m\n\xff\xc2\x9b"), R"(é\x1b[1m\n\xff\xc2\x9b)");
  EXPECT_EQ(text::excerpt("aé", 2), "a...");
  std::string json;
  text::append_json_string(json, "\"\n\xff");
  EXPECT_EQ(json, "\"\\\"\\n\xEF\xBF\xBD\"");
}

TEST(JsonReader, KeepsNumbersAsWrittenAndBoundsDepth) {
  text::JsonReader reader;
  ASSERT_EQ(reader.load(R"({"n": 1.10 , "big": 1e999, "s": "a\"b", "o": {"a": [1]}, "z": null})"),
            std::nullopt);
  EXPECT_EQ(reader.field("/n"), "1.10");
  EXPECT_EQ(reader.field("/big"), "1e999");
  EXPECT_EQ(reader.field("/s"), "a\"b");
  EXPECT_EQ(reader.field("/o"), R"({"a": [1]})");
  EXPECT_EQ(reader.field("/z"), std::nullopt);
  EXPECT_EQ(reader.field("/absent"), std::nullopt);
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + '1' + std::string(depth, ']');
  };
  EXPECT_EQ(reader.load(nested(512)), std::nullopt);
  EXPECT_THAT(reader.load(nested(513)).value_or(""), HasSubstr("512 deep"));
}

TEST(LineSplitter, GivesTheSameLinesHoweverTheBytesArrive) {
  std::mt19937 random{1};
  for (int round = 0; round < 500; ++round) {
    std::string input(random() % 60, ' ');
    for (char& c : input) c = "abc\r\n"[random() % 5];
    const auto split = [&](std::size_t most) {
      std::vector<std::tuple<std::string, std::uint64_t, bool>> lines;
      const auto take = [&](const text::Line& line) {
        lines.emplace_back(line.text, line.size, line.cut);
      };
      text::LineSplitter splitter{4};
      for (std::size_t at = 0; at < input.size(); at += most)
        splitter.feed(input.substr(at, most), take);
      splitter.finish(take);
      return lines;
    };
    EXPECT_EQ(split(1 + random() % 7), split(100)) << input;
  }
}

Command filled(const Command& command, std::string_view event) {
  text::JsonReader reader;
  return text::CommandTemplate{command}.fill(event, reader);
}

TEST(CommandTemplate, FillsOneArgument) {
  EXPECT_THAT(filled({"tool", "a:{{/x}}:{{ /y }}", "{{.Name}}"}, R"({"x": "1 2", "y": 3})"),
              ElementsAre("tool", "a:1 2:3", "{{.Name}}"));
  EXPECT_THAT(filled({"tool", "--name={{}}", "--", "{{}}"}, "-rf"),
              ElementsAre("tool", "--name=-rf", "--", "-rf"));
  EXPECT_THAT(error_of([] {
                filled({"tool", "{{/a}}{{/b}}"}, R"({"a": "", "b": "-rf"})");
              }),
              HasSubstr("option"));
}

TEST(CommandTemplate, NeverMeetsAShell) {
  for (const Command& unsafe :
       {Command{"sh", "-c", "echo {{}}"}, Command{"/bin/bash", "-ec", "{{}}"},
        Command{"env", "A=1", "bash", "-o", "pipefail", "-c", "x {{}}"},
        Command{"bash", "-c", "-euo", "pipefail", "--", "x {{}}"}, Command{"{{}}"}}) {
    EXPECT_THROW(text::CommandTemplate{unsafe}, text::TemplateError) << unsafe.size();
  }
  EXPECT_EQ(filled({"sh", "-c", "echo \"$1\"", "--", "{{}}"}, "$(x)").back(), "$(x)");
  EXPECT_EQ(filled({"bash", "script.sh", "-c", "{{}}"}, "x").back(), "x");
}

}  // namespace
}  // namespace spillway::tests
