#include "topology/yaml_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "text/escape.hpp"
#include "text/suggest.hpp"
#include "text/units.hpp"
#include "topology/schema.hpp"

namespace spillway::topology {
namespace {

/// Reads one node into one member. The member's type decides what the node must be.
class Reader {
 public:
  Reader(const YamlNode& node, std::string path, Problems& problems)
      : node_{node}, path_{std::move(path)}, problems_{problems} {}

  void read(std::string& member) {
    const auto text = expanded();
    // Otherwise this node would quietly keep its events to itself.
    if (text && text->empty() && path_ == "database") {
      problems_.add(node_.place, path_, "is empty; give it a URL, or remove the key");
    }
    member = text.value_or(member);
  }

  void read(bool& member) {
    convert(member, "true or false", [](const std::string& text) -> std::optional<bool> {
      if (text == "true" || text == "True" || text == "yes") return true;
      if (text == "false" || text == "False" || text == "no") return false;
      return std::nullopt;
    });
  }

  void read(std::uint32_t& member) {
    convert(member, "a whole number from 0 to 4294967295", text::parse_number<std::uint32_t>);
  }
  void read(std::int32_t& member) {
    convert(member, "a whole number", text::parse_number<std::int32_t>);
  }
  void read(double& member) { convert(member, "a number", text::parse_number<double>); }
  void read(Duration& member) {
    convert(member, "a duration with a unit, such as 250ms, 30s, 10m, 1h30m or 7d",
            text::parse_duration);
  }

  template <class Member>
  void read(AsSize<Member> size) {
    convert(size.member, "a size with a unit, such as 512B, 64KiB, 16MiB or 10GB",
            text::parse_size);
  }

  void read(AsCountOrOff count) {
    convert(count.member, "a whole number or off", [](const std::string& text) {
      return text == "off" || text == "false" ? 0 : text::parse_number<std::uint32_t>(text);
    });
  }

  void read(AsCommand command) {
    if (node_.kind == YamlNode::Kind::scalar && !node_.text.empty()) {
      command.member = {"/bin/sh", "-c", node_.text};
      return;
    }
    if (node_.kind != YamlNode::Kind::list || node_.values.empty()) {
      return refuse("a command: a list of arguments, or a string for the shell");
    }
    for (const auto& argument : node_.values) {
      if (argument->kind != YamlNode::Kind::scalar) {
        problems_.add(argument->place, path_,
                      R"(an argument must be text; quote a template, as in "{{}}")");
      }
      command.member.push_back(argument->text);
    }
  }

  void read(AsCommands commands) {
    each_entry([&](const YamlNode& key, Reader value) {
      value.read(AsCommand{commands.member[key.text]});
    });
  }

  template <class Choice>
  requires std::is_enum_v<Choice>
  void read(Choice& member) {
    const auto names = choices(member);
    convert(member, fmt::format("one of {}", fmt::join(names, ", ")), [&](const std::string& text) {
      const auto at = std::find(names.begin(), names.end(), text);
      return at == names.end() ? std::nullopt : std::optional{Choice(at - names.begin())};
    });
  }

  template <class Value>
  void read(std::optional<Value>& member) {
    read(member.emplace());
  }

  template <class Value>
  void read(std::vector<Value>& member) {
    if (node_.kind != YamlNode::Kind::list) return read(member.emplace_back());
    for (const auto& item : node_.values)
      Reader{*item, path_, problems_}.read(member.emplace_back());
  }

  template <class Value>
  void read(std::map<std::string, Value>& member) {
    each_entry([&](const YamlNode& key, Reader value) { value.read(member[key.text]); });
  }

  template <class Spec>
  requires std::is_aggregate_v<Spec>
  void read(Spec& spec) {
    each_entry([&](const YamlNode& key, Reader value) {
      std::vector<std::string> names;
      auto read_if_named = [&](const char* name, auto&& member, const char* /*help*/) {
        if (names.emplace_back(name) == key.text) value.read(member);
      };
      describe(read_if_named, spec);
      const bool is_for_anchors = path_.empty() && key.text.starts_with("x-");
      if (is_for_anchors || std::find(names.begin(), names.end(), key.text) != names.end()) return;
      problems_.add(key.place, path_,
                    fmt::format("unknown key '{}'{}", key.text, text::suggestion(key.text, names)));
    });
  }

 private:
  void each_entry(const std::function<void(const YamlNode&, Reader)>& visit) {
    if (node_.kind != YamlNode::Kind::map && node_.kind != YamlNode::Kind::empty) {
      return refuse("keys and values");
    }
    for (std::size_t i = 0; i < node_.keys.size(); ++i) {
      const YamlNode& key = *node_.keys[i];
      const auto path = path_.empty() ? key.text : path_ + '.' + key.text;
      problems_.locate(path, key.place);
      YamlNode value = *node_.values[i];
      if (value.kind == YamlNode::Kind::empty) value.place = key.place;
      visit(key, Reader{value, path, problems_});
    }
  }

  template <class Member, class Parse>
  void convert(Member& member, const std::string& expected, Parse parse) {
    if (node_.kind != YamlNode::Kind::scalar) return refuse(expected);
    const auto text = expanded();
    if (!text) return;
    const auto value = parse(*text);
    if (!value) return refuse(expected);
    member = *value;
  }

  /// The scalar with each `${NAME}` replaced. `$${` stands for `${`.
  std::optional<std::string> expanded() {
    if (node_.kind != YamlNode::Kind::scalar) {
      refuse("text");
      return std::nullopt;
    }
    std::string result;
    std::string_view rest = node_.text;
    for (auto at = rest.find("${"); at != std::string_view::npos; at = rest.find("${")) {
      result += rest.substr(0, at);
      const bool escaped = at > 0 && rest[at - 1] == '$';
      const auto end = escaped ? at + 1 : rest.find('}', at);
      const std::string name{rest.substr(at + 2, escaped ? 0 : end - at - 2)};
      const char* value = escaped ? "{" : std::getenv(name.c_str());
      if (end == std::string_view::npos || value == nullptr) {
        problems_.add(node_.place, path_,
                      end == std::string_view::npos
                          ? "${ has no closing }"
                          : fmt::format("the environment variable {} is not set", name));
        return std::nullopt;
      }
      result += value;
      rest.remove_prefix(end + 1);
    }
    return result.append(rest);
  }

  // Quotes the text as typed, so that no secret from the environment is shown.
  void refuse(const std::string& expected) {
    constexpr std::array kinds{"nothing", "", "a list", "a map"};
    const auto found = node_.kind == YamlNode::Kind::scalar
                           ? fmt::format("'{}'", text::excerpt(node_.text))
                           : kinds.at(static_cast<std::size_t>(node_.kind));
    problems_.add(node_.place, path_, fmt::format("expected {}, but found {}", expected, found));
  }

  const YamlNode& node_;
  std::string path_;
  Problems& problems_;
};

}  // namespace

void read_yaml(const YamlNode& root, Topology& topology, Problems& problems) {
  problems.locate("", root.place);
  Reader{root, "", problems}.read(topology);
}

}  // namespace spillway::topology
