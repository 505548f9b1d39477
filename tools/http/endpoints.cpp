#include "tools/http/endpoints.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <map>

#include "dashboard_page.hpp"
#include "driver/dead_letters.hpp"
#include "ingest/line_intake.hpp"
#include "inspect/diagnose.hpp"
#include "inspect/metrics.hpp"
#include "system/host.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"
#include "tools/http/server.hpp"
#include "tools/http/stream_writer.hpp"
#include "tools/http/tokens.hpp"

namespace spillway::http {
namespace {

using Routing = std::variant<Response, Accepted>;
using Path = std::vector<std::string>;

constexpr std::size_t dead_letters_shown = 100;
constexpr std::size_t data_shown = 4 * text::kib;

/// Names and event ids hold no character that a URL must escape, so nothing is decoded.
Path path_of(std::string_view target) {
  Path path;
  const auto before_query = target.substr(0, target.find('?'));
  boost::split(path, before_query.substr(before_query.starts_with('/') ? 1 : 0),
               [](char c) { return c == '/'; });
  return path;
}

Response dashboard(Access access) {
  const auto nonce = std::to_string(system::random_id());
  // The page holds no data. Without a token it can only ask for one, which a browser cannot send
  // on its first request.
  return {
      access == Access::all ? 200U : 401U,
      boost::replace_all_copy(std::string{dashboard_page}, "{nonce}", nonce),
      "text/html; charset=utf-8",
      {{"WWW-Authenticate", "Bearer"},
       {"Content-Security-Policy",
        fmt::format("default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; "
                    "connect-src 'self'; "
                    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
                    nonce)}}};
}

Response refusal(Access access) {
  if (access == Access::publish) return error_response(403, "this token can only publish");
  Response response =
      error_response(401, "send 'Authorization: Bearer TOKEN'; `spillway token` prints it");
  response.headers = {{"WWW-Authenticate", "Bearer"}};
  return response;
}

Response wrong_method(const char* allowed) {
  Response response = error_response(405, std::string{"use "} + allowed);
  response.headers = {{"Allow", allowed}};
  return response;
}

}  // namespace

class Endpoints::Service {
 public:
  Service(Runtime& runtime, std::string file) : runtime_{runtime}, file_{std::move(file)} {}

  ~Service() {
    server_.stop();
    stopping_.request_stop();
    writers_.clear();
    for (auto* pool : {&readers_, &health_}) pool->join();
  }

  [[nodiscard]] std::string url() const { return server_.url(); }

 private:
  Routing route(const RequestHead& head) {
    const Path path = path_of(head.target);
    const Access access = tokens_.access_of(head.header("Authorization"));
    const bool is_get = head.method == "GET" || head.method == "HEAD";
    if (path == Path{"healthz"}) return is_get ? Routing{check_health()} : wrong_method("GET");
    if (path == Path{""} && is_get) return dashboard(access);
    if (path.size() == 2 && path[0] == "streams" && access != Access::none) {
      return head.method == "POST" ? publish(path[1], head) : wrong_method("POST");
    }
    if (access != Access::all) return refusal(access);

    const auto get = [&](std::function<Response()> answer) {
      return is_get ? Routing{on(readers_, std::move(answer))} : wrong_method("GET");
    };
    if (path == Path{"metrics"}) {
      return get([this] {
        return Response{200, inspect::metrics_of(runtime_.stats()), "text/plain; version=0.0.4"};
      });
    }
    if (path == Path{"api", "stats"})
      return get([this] { return Response{200, runtime_.stats().to_json()}; });
    if (path == Path{"api", "dead"}) return get([this] { return dead_letters({}); });
    if (path.size() < 3 || path[0] != "api") return error_response(404, "there is no such page");
    if (path.size() == 3 && path[1] == "why") return get([this, path] { return why(path[2]); });
    if (path.size() == 3 && path[1] == "dead")
      return get([this, path] { return dead_letters(path[2]); });
    if (path.size() == 4 && (path[1] == "retry" || path[1] == "drop")) {
      if (head.method != "POST") return wrong_method("POST");
      return on(readers_, [this, path] { return settle(path[1] == "retry", path[2], path[3]); });
    }
    return error_response(404, "there is no such page");
  }

  /// For an answer that may block.
  static Accepted on(boost::asio::thread_pool& pool, std::function<Response()> answer) {
    return {text::kib, [&pool, answer = std::move(answer)](const std::string&, Respond respond) {
              boost::asio::post(pool, [answer, reply = std::move(respond)] {
                try {
                  reply(answer());
                } catch (const UsageError& error) {
                  reply(error_response(404, error.what()));
                } catch (const std::exception& error) {
                  reply(error_response(503, error.what()));
                }
              });
            }};
  }

  Accepted check_health() {
    Accepted accepted = on(health_, [this] {
      return runtime_.is_responsive() ? Response{200, "ok\n", "text/plain"}
                                      : Response{503, "not running\n", "text/plain"};
    });
    accepted.is_trusted = false;
    return accepted;
  }

  Routing publish(const std::string& stream, const RequestHead& head) {
    const auto topology = runtime_.topology();
    const auto spec = topology->streams.find(stream);
    if (spec == topology->streams.end() || topology::is_job_stream(stream)) {
      return error_response(404, "there is no stream '" + text::excerpt(stream) + "'");
    }
    const auto delay = head.header("Spillway-Delay").empty()
                           ? Duration{}
                           : text::parse_duration(head.header("Spillway-Delay"));
    if (!delay)
      return error_response(400, "Spillway-Delay needs a duration with a unit, such as 30s");
    const bool has_lines = boost::istarts_with(head.header("Content-Type"), "application/x-ndjson",
                                               std::locale::classic());
    auto handle =
        [this, topology, spec, delay, has_lines, key = std::string{head.header("Spillway-Key")},
         id = std::string{head.header("Spillway-Id")}](const std::string& body, Respond respond) {
          StreamWriter::Job job;
          if (const auto problem = take_in(job, spec->second, body, {key, id}, has_lines)) {
            return respond(error_response(400, "not stored: " + *problem));
          }
          if (*delay > Duration::zero()) job.due = system::wall_now() + *delay;
          job.respond = std::move(respond);
          writers_.try_emplace(spec->first, *store_, spec->first).first->second.add(std::move(job));
        };
    return Accepted{std::max(spec->second.max_event_size, has_lines ? 16 * text::mib : 0),
                    std::move(handle)};
  }

  std::optional<std::string> take_in(StreamWriter::Job& job, const StreamSpec& spec,
                                     std::string_view body, const ingest::Labels& labels,
                                     bool has_lines) {
    if (!has_lines) {
      job.count = 1;
      ingest::Intake intake{spec, &json_};
      return intake.add(job.batch, intake.without_bom(body), labels);
    }
    ingest::LineIntake lines{spec, "body", {}, labels};
    for (; !body.empty() && lines.harvest().unreadable.empty();
         body.remove_prefix(std::min(body.size(), data_shown))) {
      lines.feed(body.substr(0, data_shown));
    }
    lines.finish();
    auto harvest = lines.take();
    if (!harvest.unreadable.empty()) return harvest.unreadable[0].error;
    if (!labels.id.empty() && harvest.events > 1) return "Spillway-Id names one event, not several";
    job.batch = std::move(harvest.batch);
    job.count = static_cast<std::uint32_t>(harvest.events);
    return std::nullopt;
  }

  Response why(const std::string& route) {
    return {200, inspect::to_json(inspect::diagnose(*store_, *runtime_.topology(), runtime_.stats(),
                                                    route, file_))};
  }

  Response dead_letters(const std::string& name) {
    const auto topology = runtime_.topology();
    std::vector<std::string> letters;
    driver::each_dead_letter(*store_, *topology, name, {}, [&](DeadLetter letter) {
      const bool is_long = letter.data.size() > data_shown;
      if (is_long) letter.data = text::excerpt(letter.data, data_shown);
      // As text, a browser keeps every digit of a number.
      const Format format = driver::format_of(*topology, letter.stream);
      letters.push_back(driver::dead_letter_json(
          letter, format == Format::bytes && !is_long ? format : Format::text));
      return letters.size() < dead_letters_shown;
    });
    return {200, fmt::format("[{}]", fmt::join(letters, ","))};
  }

  Response settle(bool retries, const std::string& name, const std::string& event) {
    const DeadFilter filter{.events = {event}};
    const auto count =
        retries ? runtime_.retry_dead(name, filter) : runtime_.drop_dead(name, filter);
    if (count == 0) return error_response(404, "there is no such dead letter");
    return {200, fmt::format(R"({{"count":{}}})", count)};
  }

  Runtime& runtime_;
  std::string file_;
  std::stop_source stopping_;
  std::unique_ptr<store::Store> store_ =
      store::open_store(*runtime_.topology(), {.stop = stopping_.get_token()});
  const Tokens tokens_{token_for(Access::all, *store_, *runtime_.topology()),
                       token_for(Access::publish, *store_, *runtime_.topology())};
  // These two belong to the server's thread.
  text::JsonReader json_;
  std::map<std::string, StreamWriter> writers_;
  boost::asio::thread_pool readers_{2};
  boost::asio::thread_pool health_{1};
  Server server_{topology::parse_address(runtime_.topology()->http).value(),
                 [this](const RequestHead& head) { return route(head); }};
};

Endpoints::Endpoints(Runtime& runtime, std::string file)
    : service_{std::make_unique<Service>(runtime, std::move(file))} {}
Endpoints::~Endpoints() = default;

std::string Endpoints::url() const { return service_->url(); }

}  // namespace spillway::http
