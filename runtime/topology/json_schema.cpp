#include "topology/json_schema.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "text/units.hpp"
#include "topology/schema.hpp"

namespace spillway::topology {
namespace {

using boost::json::array;
using boost::json::object;

/// Gives the schema of a member by its type, and its default by its value.
struct SchemaOf {
  /// Any value but a command may come from the environment.
  static object or_variable(const object& schema) {
    return {{"anyOf", array{schema, object{{"type", "string"}, {"pattern", R"(\$\{.+\})"}}}}};
  }
  static object with_default(object schema, const boost::json::value& value) {
    schema["default"] = value;
    return schema;
  }
  static object quantity(const std::string& pattern) {
    return or_variable({{"type", "string"}, {"pattern", pattern}});
  }
  static object map_of(const object& values) {
    return {{"type", array{"object", "null"}}, {"additionalProperties", values}};
  }

  static object of(std::string& /*unused*/) {
    return {{"type", array{"string", "number", "boolean"}}};
  }
  static object of(bool& /*unused*/) { return or_variable({{"type", "boolean"}}); }
  static object of(std::uint32_t& value) {
    return with_default(or_variable({{"type", "integer"}, {"minimum", 0}}), value);
  }
  static object of(std::int32_t& value) {
    return with_default(or_variable({{"type", "integer"}}), value);
  }
  static object of(double& value) { return with_default(or_variable({{"type", "number"}}), value); }
  static object of(Duration& value) {
    return with_default(quantity("^([0-9.]+ ?(us|ms|s|m|h|d))+$"),
                        text::format_duration(value).c_str());
  }
  template <class Member>
  static object of(AsSize<Member> /*unused*/) {
    return quantity("^[0-9.]+ ?([KMGT]i?|k)?B$");
  }
  static object of(AsCountOrOff count) {
    return {{"anyOf", array{of(count.member), object{{"enum", array{"off", false}}}}}};
  }
  static object of(AsCommand /*unused*/) {
    return {{"type", array{"string", "array"}},
            {"items", object{{"type", array{"string", "number", "boolean", "null"}}}}};
  }
  static object of(AsCommands commands) { return map_of(of(AsCommand{commands.member[""]})); }

  template <class Choice>
  requires std::is_enum_v<Choice>
  static object of(Choice& value) {
    const auto names = choices(value);
    return or_variable({{"enum", array(names.begin(), names.end())}});
  }

  template <class Value>
  static object of(std::optional<Value>& member) {
    object schema = of(member.emplace());
    schema.erase("default");
    return schema;
  }

  template <class Value>
  static object of(std::vector<Value>& /*unused*/) {
    std::optional<Value> element;
    return {{"anyOf", array{of(element), object{{"type", "array"}, {"items", of(element)}}}}};
  }

  template <class Value>
  static object of(std::map<std::string, Value>& member) {
    return map_of(of(member[""]));
  }

  template <class Spec>
  requires std::is_aggregate_v<Spec>
  static object of(Spec& spec) {
    object properties;
    auto add = [&](const char* name, auto&& member, const char* help) {
      object schema = of(member);
      schema["description"] = help;
      properties[name] = std::move(schema);
    };
    describe(add, spec);
    return {{"type", array{"object", "null"}},
            {"properties", properties},
            {"additionalProperties", false}};
  }
};

}  // namespace

std::string json_schema() {
  Topology defaults;
  object schema = SchemaOf::of(defaults);
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["title"] = "Spillway topology";
  schema["patternProperties"] = object{{"^x-", object{}}};
  return boost::json::serialize(schema);
}

}  // namespace spillway::topology
