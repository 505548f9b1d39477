#include "topology/yaml_tree.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <sstream>

#include "text/escape.hpp"
#include "text/line_splitter.hpp"
#include "text/units.hpp"

namespace spillway::topology {
namespace {

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_weight = 4 * max_topology_size;

Place place_of(const YAML::Mark& mark) { return {mark.line + 1, mark.column + 1}; }

// yaml-cpp's own tree accepts repeated keys and aliases that contain themselves, and has no merges.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view source, Problems& problems) : source_{source}, problems_{problems} {}

  [[nodiscard]] YamlNode::Pointer root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto rest = source_.substr(std::min<std::size_t>(mark.pos, source_.size()));
    const std::string word{rest.substr(0, rest.find_first_of(" \t\n,]}"))};
    const bool typed = word == "~" || word == "null" || word == "Null" || word == "NULL";
    add({.kind = typed ? YamlNode::Kind::scalar : YamlNode::Kind::empty,
         .place = place_of(mark),
         .text = typed ? word : ""},
        anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag.size() > 1 && tag.starts_with('!')) {
      problems_.add(place_of(mark), "", fmt::format("YAML reads '{}' as a tag; quote it", tag));
    }
    add({YamlNode::Kind::scalar, place_of(mark), value, {}, {}, value.size() + 1}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto at = anchors_.find(anchor);
    if (at == anchors_.end()) throw YAML::ParserException{mark, "this alias contains itself"};
    attach(at->second, mark);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::map, mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor;
  };

  void open(YamlNode::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == max_depth) {
      throw YAML::ParserException{mark, fmt::format("nested more than {} deep", max_depth)};
    }
    open_.push_back({{.kind = kind, .place = place_of(mark)}, anchor});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.node.kind == YamlNode::Kind::map) resolve_keys(closed.node);
    add(std::move(closed.node), closed.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    YAML::Mark mark;
    mark.line = node.place.line - 1;
    mark.column = node.place.column - 1;
    const auto shared = std::make_shared<const YamlNode>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
    attach(shared, mark);
  }

  void attach(const YamlNode::Pointer& child, const YAML::Mark& mark) {
    if (open_.empty()) {
      if (!root_) {
        root_ = child;
      } else if (child->kind != YamlNode::Kind::empty) {
        throw YAML::ParserException{mark, "a topology is one YAML document, and this is a second"};
      }
      return;
    }
    YamlNode& parent = open_.back().node;
    const bool is_key =
        parent.kind == YamlNode::Kind::map && parent.keys.size() == parent.values.size();
    (is_key ? parent.keys : parent.values).push_back(child);
    parent.weight += child->weight;
    if (parent.weight > max_weight) {
      throw YAML::ParserException{mark, "aliases expand to over " + text::format_size(max_weight)};
    }
  }

  /// Drops repeated keys, and replaces `<<` with the keys that it brings.
  void resolve_keys(YamlNode& map) {
    const auto keys = std::exchange(map.keys, {});
    const auto values = std::exchange(map.values, {});
    std::map<std::string_view, int> lines;
    const auto keep = [&](const YamlNode::Pointer& key, const YamlNode::Pointer& value) {
      if (!lines.try_emplace(key->text, key->place.line).second) return false;
      map.keys.push_back(key);
      map.values.push_back(value);
      return true;
    };
    std::vector<YamlNode::Pointer> merged;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys[i]->text == "<<") {
        const bool many = values[i]->kind == YamlNode::Kind::list;
        for (const auto& source : many ? values[i]->values : std::vector{values[i]}) {
          merged.push_back(source);
        }
      } else if (!keep(keys[i], values[i])) {
        problems_.add(keys[i]->place, "",
                      fmt::format("repeated key '{}', a duplicate of line {}", keys[i]->text,
                                  lines.at(keys[i]->text)));
      }
    }
    for (const auto& source : merged) {
      if (source->kind != YamlNode::Kind::map)
        problems_.add(source->place, "", "<< merges only maps");
      for (std::size_t i = 0; i < source->keys.size(); ++i)
        keep(source->keys[i], source->values[i]);
    }
  }

  std::string_view source_;
  Problems& problems_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode::Pointer> anchors_;
  YamlNode::Pointer root_;
};

/// Refuses, in one message, text whose fault YAML would report as something else.
void check_text(const std::string& source, int failed_line, Problems& problems) {
  std::istringstream lines{source};
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const auto content = line.find_first_not_of(" \t");
    const auto tab = line.find('\t');
    const char* fault = nullptr;
    if (text::has_utf16_bom(line) || line.find('\0') != std::string::npos) {
      fault = "this file is UTF-16 or binary; save it as UTF-8";
    } else if (!text::is_utf8(line)) {
      fault = "this line is not UTF-8; save the file as UTF-8";
    } else if (content != std::string::npos && line[content] != '#' && tab < content &&
               (tab == 0 || number == failed_line)) {
      fault = "this line is indented with a tab; YAML needs spaces";
    } else if (number == failed_line && line.starts_with("```")) {
      fault = "this line is a Markdown fence; delete it, and the one at the end";
    } else if (number <= failed_line &&
               (line.find(":\u00a0") != std::string::npos || line.starts_with("\u00a0"))) {
      fault = "this line has a no-break space, as text from a web page may; YAML needs a plain one";
    }
    if (fault == nullptr) continue;
    problems.add({number, 1}, "", fault);
    problems.raise();
  }
}

}  // namespace

YamlNode::Pointer parse_yaml(std::string_view yaml, Problems& problems) {
  if (yaml.size() > max_topology_size) {
    problems.add("", "a topology may be at most " + text::format_size(max_topology_size));
    problems.raise();
  }
  std::string source{text::without_bom(yaml)};
  boost::replace_all(source, "\r\n", "\n");
  boost::replace_all(source, "\r", "\n");
  check_text(source, 0, problems);
  source += '\n';
  std::istringstream input{source};
  TreeBuilder builder{source, problems};
  try {
    YAML::Parser parser{input};
    // yaml-cpp finds empty documents for ever after some faults, so their number is bounded.
    for (int documents = 0; documents < 10 && parser.HandleNextDocument(builder);) ++documents;
  } catch (const YAML::Exception& error) {
    check_text(source, error.mark.line + 1, problems);
    problems.add(place_of(error.mark), "", error.msg);
    problems.raise();
  }
  return builder.root() ? builder.root()
                        : std::make_shared<const YamlNode>(YamlNode{.place = {1, 1}});
}

}  // namespace spillway::topology
