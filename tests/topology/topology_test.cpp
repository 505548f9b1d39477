#include "core/policy.hpp"
#include "support/support.hpp"

namespace spillway::tests {
namespace {

std::string problems_of(const std::string& yaml) {
  return error_of([&] { Topology::parse(yaml, ".", "t.yaml"); });
}

TEST(Topology, ReportsEveryErrorWithFileLineAndCause) {
  EXPECT_EQ(
      problems_of(R"(streams:
  urls: {format: text}
routes:
  fetch:
    from: url
    exec: [curl]
    timeout: 600
    concurency: 2
  fetch: {}
)"),
      "t.yaml:5:5: routes.fetch.from: there is no stream 'url'; did you mean 'urls'?\n"
      "t.yaml:7:14: routes.fetch.timeout: expected a duration with a unit, such as 250ms, 30s, "
      "10m, 1h30m or 7d, but found '600'\n"
      "t.yaml:8:5: routes.fetch: unknown key 'concurency'; did you mean 'concurrency'?\n"
      "t.yaml:9:3: repeated key 'fetch', a duplicate of line 4");
}

TEST(Topology, NamesTheCauseOfEachFault) {
  std::string bomb = "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 30; ++i) {
    const auto alias = "*a" + std::to_string(i - 1);
    bomb += "x-" + std::to_string(i) + ": &a" + std::to_string(i);
    bomb.append(" [").append(alias).append(", ").append(alias).append("]\n");
  }
  const std::string job = "jobs: {j: {exec: [x], ";
  const std::vector<std::pair<std::string, std::string>> faults{
      {"streams: &a\n  s: *a\n", "t.yaml:2:6: this alias contains itself"},
      {"streams:\n\ts: {}\n", "t.yaml:2:1: this line is indented with a tab"},
      {std::string{"\xFF\xFEs\0:\0", 6}, "UTF-16"},
      {"streams: {s: {}}\n---\nroutes: {}\n", "a second"},
      {std::string(10'000, '['), "nested more than"},
      {bomb, "aliases expand"},
      {"", "needs a stream or a job"},
      {"streams: {../s: {}}", "a name has"},
      {"streams: {s: {key: customer}}", "JSON Pointer"},
      {"data: ${SPILLWAY_TEST_UNSET}", "SPILLWAY_TEST_UNSET is not set"},
      {one_route("exec: 'echo {{}}'"), "shell script"},
      {one_route("exec: [echo, {{}}]"), "quote a template"},
      {one_route("exec: [echo, '{{/a}}']"), "format: json"},
      {one_route("exec: [a], serve: [b]"), "exactly one"},
      {one_route("exec: [a], prefetch: 2"), "only to serve"},
      {one_route("exec: [a], concurrency: 0"), "from 1 to"},
      {one_route("exec: [a], order: fifo"), "one of none, key, strict"},
      {one_route("exec: [a], to: s"), "cycle"},
      {one_route("exec: [a], limit: api"), "no limit 'api'"},
      {"limits: {l: {count: 5}}", "count and per go together"},
      {job + "schedule: 0 0 30 2 *}}", "never runs"},
      {job + "schedule: 61 * * * *}}", "'61' is no minute"},
      {job + "schedule: '@daily', timezone: Mars/Olympus}}", "unknown time zone 'Mars/Olympus'"},
      {job + "from: s}}", "unknown key 'from'"}};
  for (const auto& [yaml, cause] : faults) EXPECT_THAT(problems_of(yaml), HasSubstr(cause));
}

TEST(Topology, TextReachesChildrenAsTypedAndMergesWork) {
  ::setenv("SPILLWAY_TEST_WORKERS", "7", 1);
  const auto topology = Topology::parse(
      "\xEF\xBB\xBFx-base: &base {from: s, concurrency: '${SPILLWAY_TEST_WORKERS}', timeout: "
      "1m}\r\n"
      "streams: {s: }\r\nroutes:\r\n  r:\r\n    <<: *base\r\n    timeout: 2m\r\n"
      "    env: {A: '$${KEPT}'}\r\n"
      "    exec: [x, no, 0123, 1.10, null, ~, '${SPILLWAY_TEST_WORKERS}']");
  const RouteSpec& route = topology.routes.at("r");
  EXPECT_THAT(route.exec,
              ElementsAre("x", "no", "0123", "1.10", "null", "~", "${SPILLWAY_TEST_WORKERS}"));
  EXPECT_EQ(route.env.at("A"), "${KEPT}");
  EXPECT_EQ(route.concurrency, 7U);
  EXPECT_EQ(route.timeout, 2min);
}

TEST(Policy, DefaultsFollowFromOtherKeys) {
  const core::Policy policy{Topology::parse(one_route("exec: [x], idle_timeout: 30m", "{key: /k}")),
                            "r"};
  EXPECT_EQ(policy.timeout, 60min + 30s);
  EXPECT_EQ(policy.max_age, policy.timeout * 3);
  EXPECT_EQ(policy.order, Order::key);
}

}  // namespace
}  // namespace spillway::tests
