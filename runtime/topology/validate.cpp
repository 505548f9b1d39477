#include "topology/validate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/schedule.hpp"
#include "text/command_template.hpp"
#include "text/escape.hpp"
#include "text/json_reader.hpp"
#include "text/suggest.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::topology {
namespace {

constexpr std::size_t max_names = 10'000;

/// Checks the keys under one path.
class Checker {
 public:
  Checker(std::string path, Problems& problems) : path_{std::move(path)}, problems_{problems} {}

  void require(bool holds, const std::string& key, const std::string& message) const {
    if (!holds) problems_.add(path_of(key), message);
  }

  void between(const char* key, std::optional<std::uint64_t> value, std::uint64_t least,
               std::uint64_t most) const {
    require(!value || (*value >= least && *value <= most), key,
            fmt::format("must be from {} to {}", least, most));
  }

  void positive(const char* key, std::optional<Duration> value) const {
    require(!value || *value > Duration::zero(), key, "must be longer than zero");
  }

  void name(const std::string& name) const {
    const auto allowed = [](unsigned char c) {
      return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.');
    };
    require(!name.empty() && name.size() <= 100 && name[0] != '-' && name[0] != '.' &&
                std::all_of(name.begin(), name.end(), allowed),
            "", "a name has up to 100 letters, digits, _, - and ., and starts with no - or .");
  }

  void pointer(const std::string& key, const std::string& pointer, Format format) const {
    require(text::is_json_pointer(pointer), key, "must be a JSON Pointer, such as /customer");
    require(format == Format::json, key, "reads a field, so the events need format: json");
  }

  template <class Map>
  void refers(const char* key, const std::string& name, const Map& known, const char* noun) const {
    if (known.contains(name)) return;
    require(false, key,
            fmt::format("there is no {} '{}'{}", noun, name,
                        text::suggestion(name, text::keys_of(known))));
  }

  [[nodiscard]] bool is_written(const char* key) const {
    return problems_.is_written(path_of(key));
  }

 private:
  [[nodiscard]] std::string path_of(const std::string& key) const {
    return path_.empty() || key.empty() ? path_ + key : path_ + '.' + key;
  }

  std::string path_;
  Problems& problems_;
};

void check_stream(const Checker& check, const StreamSpec& stream) {
  if (!stream.key.empty()) check.pointer("key", stream.key, stream.format);
  if (!stream.id.empty()) check.pointer("id", stream.id, stream.format);
  check.require(stream.max_event_size > 0 && stream.max_event_size <= 512 * text::mib,
                "max_event_size", "must be from 1B to 512MiB");
  check.require(stream.retention.max_size != 0U, "retention.max_size", "must be more than zero");
  check.positive("retention.max_age", stream.retention.max_age);
}

/// Returns whether the command has a template.
bool check_command(const Checker& check, const std::string& key, const Command& command,
                   std::optional<Format> events) {
  if (command.empty()) return false;
  const auto has_nul = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  check.require(!command[0].empty(), key, "the program's name is empty");
  check.require(std::none_of(command.begin(), command.end(), has_nul), key, "holds a NUL byte");
  try {
    const text::CommandTemplate parsed{command};
    check.require(events || !parsed.has_holes(), key, "only an exec command can have a template");
    check.require(events == Format::json || !parsed.reads_fields(), key,
                  "the template reads a field, so the events need format: json");
    return parsed.has_holes();
  } catch (const text::TemplateError& error) {
    check.require(false, key, error.what());
    return false;
  }
}

void check_worker(const Checker& check, const RouteSpec& route, Format format) {
  const bool exec = !route.exec.empty() || check.is_written("exec");
  const bool serve = !route.serve.empty() || check.is_written("serve");
  const std::array kinds{exec, serve, !route.handler.empty(), route.pull};
  check.require(std::count(kinds.begin(), kinds.end(), true) == 1, "",
                "needs exactly one of exec, serve, handler and pull");

  const bool templated = check_command(check, "exec", route.exec, format);
  check_command(check, "serve", route.serve, std::nullopt);
  if (exec && route.batch > 1) {
    check.require(!templated, "batch",
                  "a template is filled by one event; read a batch from stdin");
    check.require(route.use_stdin != false, "stdin", "a batch arrives on stdin");
    check.require(format != Format::bytes, "batch", "bytes cannot be sent one event a line");
  }
  check.require(exec || !route.use_stdin, "stdin", "applies only to exec");
  check.require(exec || route.exit_codes == ExitCodes{}, "exit_codes", "applies only to exec");
  check.require(serve || route.prefetch == 1, "prefetch", "applies only to serve");
  check.require(serve || route.multiplex == 1, "multiplex", "applies only to serve");
  check.require(serve || !route.recycle_after, "recycle_after", "applies only to serve");
  check.require(serve || route.retire_after == RouteSpec{}.retire_after, "retire_after",
                "applies only to serve");
  check.require(route.prefetch == 1 || route.multiplex == 1, "multiplex",
                "a child works in order (prefetch) or on several at once (multiplex), not both");
  check.require(exec || serve || route.env.empty(), "env", "applies only to exec and serve");
  check.require(exec || serve || !route.idle_timeout, "idle_timeout",
                "applies only to exec and serve");
  check.require(!route.pull || route.to.empty(), "to", "a pull route has no output");
  check.require(!route.pull || route.limit.empty(), "limit", "a pull consumer sets its own pace");

  for (const auto& [name, value] : route.env) {
    check.require(!name.empty() && name.find('=') == std::string::npos &&
                      (name + value).find('\0') == std::string::npos,
                  "env." + name, "is no valid environment variable");
  }
  std::set<std::uint32_t> codes;
  for (const auto* list :
       {&route.exit_codes.done, &route.exit_codes.rejected, &route.exit_codes.throttled}) {
    for (const auto code : *list) {
      check.require(code <= 255 && (code > 0 || list == &route.exit_codes.done), "exit_codes",
                    "a code must be from 1 to 255");
      check.require(codes.insert(code).second, "exit_codes",
                    fmt::format("{} is there twice", code));
    }
  }
}

void check_budgets(const Checker& check, const RouteSpec& route) {
  check.between("concurrency", route.concurrency, 1, 4096);
  check.between("batch", route.batch, 1, 10'000);
  check.between("prefetch", route.prefetch, 1, 10'000);
  check.between("multiplex", route.multiplex, 1, 10'000);
  check.between("recycle_after", route.recycle_after, 1, UINT32_MAX);
  check.between("retry.max_attempts", route.retry.max_attempts, 1, 1'000'000);
  check.between("retry.max_orphans", route.retry.max_orphans, 1, 10'000);
  check.require(route.outage_after != 1 && route.outage_after <= 10'000, "outage_after",
                "must be from 2 to 10000, or off");
  check.require(route.retry.factor >= 1 && route.retry.factor <= 1000, "retry.factor",
                "must be from 1 to 1000");
  check.positive("timeout", route.timeout);
  check.positive("idle_timeout", route.idle_timeout);
  check.positive("expire_after", route.expire_after);
  check.positive("retire_after", route.retire_after);
  check.positive("max_lag", route.max_lag);
  check.positive("retry.max_age", route.retry.max_age);
}

void check_work(const Checker& check, const RouteSpec& route, Format format,
                const Topology& topology) {
  check_worker(check, route, format);
  check_budgets(check, route);
  for (const auto& [pointer, values] : route.match)
    check.pointer("match." + pointer, pointer, format);
  if (!route.to.empty()) check.refers("to", route.to, topology.streams, "stream");
  if (!route.dead_to.empty()) check.refers("dead_to", route.dead_to, topology.streams, "stream");
  for (const auto& name : route.limit) {
    check.refers("limit", name, topology.limits, "limit");
    check.require(std::count(route.limit.begin(), route.limit.end(), name) == 1, "limit",
                  fmt::format("'{}' is there twice", name));
    const auto limit = topology.limits.find(name);
    check.require(
        limit == topology.limits.end() || limit->second.cost.empty() || format == Format::json,
        "limit", fmt::format("limit '{}' reads a cost, so the events need format: json", name));
  }
}

void check_route(const Checker& check, const RouteSpec& route, const Topology& topology) {
  check.require(!route.from.empty(), "from", "is missing; it names the stream to read");
  check.refers("from", route.from, topology.streams, "stream");
  check.require(
      !topology.routes.contains(route.renamed_from) && !topology.jobs.contains(route.renamed_from),
      "renamed_from", "names a route that is still in the topology");
  const auto stream = topology.streams.find(route.from);
  check_work(check, route, stream == topology.streams.end() ? Format::json : stream->second.format,
             topology);
}

void check_limit(const Checker& check, const LimitSpec& limit) {
  check.require(limit.count || limit.concurrency, "", "needs count and per, concurrency, or both");
  check.require(limit.count.has_value() == limit.per.has_value(), limit.count ? "count" : "per",
                "count and per go together");
  check.between("count", limit.count, 1, UINT32_MAX);
  check.between("concurrency", limit.concurrency, 1, UINT32_MAX);
  check.positive("per", limit.per);
  if (limit.cost.empty()) return;
  check.pointer("cost", limit.cost, Format::json);
  check.require(limit.count.has_value(), "cost", "needs count and per");
}

void check_job(const Checker& check, const JobSpec& job, const Topology& topology) {
  check.require(job.schedule.empty() || !job.every, "every",
                "a job has schedule or every, not both");
  check.positive("every", job.every);
  check.positive("run_timeout", job.run_timeout);
  check.between("page", job.page, 1, 1'000'000);
  check.require(job.route.from.empty() && !job.route.pull, "", "a job feeds itself");
  check.require(!job.list.empty() || !job.route.timeout, "timeout",
                "a job with no list is one attempt, which run_timeout bounds");
  if (!job.key.empty()) check.pointer("key", job.key, job.format);
  check_command(check, "list", job.list, std::nullopt);
  for (const auto& [name, command] : job.pins) {
    check.require(!name.empty() && name[0] != '.' && name.find('/') == std::string::npos,
                  "pins." + name, "a pin's name must be a plain file name");
    check.require(!command.empty(), "pins." + name, "needs a command");
    check_command(check, "pins." + name, command, std::nullopt);
  }
  const bool known_zone = core::is_time_zone(job.timezone);
  check.require(
      known_zone, "timezone",
      fmt::format("unknown time zone '{}'; use a name such as Europe/Paris", job.timezone));
  try {
    if (known_zone) core::Schedule{job};
  } catch (const UsageError& error) {
    check.require(false, "schedule", error.what());
  }
  check_work(check, job.route, job.format, topology);
}

/// Reports each route whose output can come back to it.
void check_cycles(const Topology& topology, Problems& problems) {
  std::multimap<std::string, std::string> readers;
  for (const auto& [name, route] : topology.routes) readers.emplace(route.from, name);
  std::set<std::string> cleared;
  std::set<std::string> on_path;
  const std::function<void(const std::string&)> visit = [&](const std::string& stream) {
    if (cleared.contains(stream)) return;
    on_path.insert(stream);
    for (auto [at, end] = readers.equal_range(stream); at != end; ++at) {
      const RouteSpec& route = topology.routes.at(at->second);
      for (const auto& [key, target] : {std::pair{"to", route.to}, {"dead_to", route.dead_to}}) {
        if (target.empty()) continue;
        Checker{"routes." + at->second, problems}.require(
            !on_path.contains(target), key,
            fmt::format("makes a cycle: what goes to '{}' comes back to this route", target));
        if (!on_path.contains(target)) visit(target);
      }
    }
    on_path.erase(stream);
    cleared.insert(stream);
  };
  for (const auto& [name, stream] : topology.streams) visit(name);
}

void check_database(const Checker& top, const Topology& topology) {
  const std::string& url = topology.database;
  if (url.empty()) return;
  top.require(url.starts_with("postgresql://") || url.starts_with("postgres://"), "database",
              "must be a URL such as postgresql://user:password@host/name");
  // Otherwise a part of the password would be taken for the host, and be shown in errors.
  const auto end_of_user = url.find_first_of("@/", url.find("//") + 2);
  top.require(
      end_of_user == std::string::npos || url.find('@', end_of_user + 1) == std::string::npos,
      "database", "must have any @ or / in its password or parameters written as %40 or %2F");
  top.require(topology.lease >= std::chrono::seconds{1} && topology.lease <= std::chrono::hours{24},
              "lease", "must be from 1s to 1d");
  top.require(topology.node.size() <= 200 && text::printable(topology.node) == topology.node &&
                  topology.node.find('/') == std::string::npos,
              "node", "must be up to 200 printable characters, and have no /");
}

}  // namespace

void validate(const Topology& topology, Problems& problems) {
  const Checker top{"", problems};
  const auto names = topology.streams.size() + topology.routes.size() + topology.limits.size() +
                     topology.jobs.size();
  top.require(names <= max_names, "",
              fmt::format("more than {} streams, routes, limits and jobs", max_names));
  if (names > max_names) return;
  top.require(names > 0, "", "a topology needs a stream or a job");
  top.require(!topology.data.empty(), "data", "must name a folder");
  check_database(top, topology);
  top.require(topology.http.empty() || parse_address(topology.http), "http",
              "must be an IP address and a port, such as 127.0.0.1:7340 or [::1]:7340");
  for (const auto& [key, token] :
       {std::pair{"http_token", topology.http_token}, {"publish_token", topology.publish_token}}) {
    const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
    top.require(
        token.empty() || (token.size() >= 8 && std::all_of(token.begin(), token.end(), is_visible)),
        key, "a token is at least 8 characters of ASCII, with no spaces");
  }
  top.require(topology.http_token.empty() || topology.http_token != topology.publish_token,
              "publish_token", "must differ from http_token");
  top.positive("restart.backoff", topology.restart.backoff);
  top.positive("restart.max_backoff", topology.restart.max_backoff);

  const auto checker = [&](const char* section, const std::string& name) {
    Checker check{fmt::format("{}.{}", section, name), problems};
    check.name(name);
    return check;
  };
  for (const auto& [name, stream] : topology.streams)
    check_stream(checker("streams", name), stream);
  for (const auto& [name, limit] : topology.limits) check_limit(checker("limits", name), limit);
  std::set<std::string> renamed;
  for (const auto& [name, route] : topology.routes) {
    const auto check = checker("routes", name);
    check_route(check, route, topology);
    check.require(route.renamed_from.empty() || renamed.insert(route.renamed_from).second,
                  "renamed_from", "another route takes over that state too");
  }
  for (const auto& [name, job] : topology.jobs) {
    const auto check = checker("jobs", name);
    check.require(!topology.routes.contains(name), "", "a route has the same name");
    check_job(check, job, topology);
  }
  check_cycles(topology, problems);
}

}  // namespace spillway::topology
