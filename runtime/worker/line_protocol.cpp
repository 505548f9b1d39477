#include "worker/line_protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::worker {
namespace {

void append_number(std::string& out, std::uint64_t number) {
  const fmt::format_int digits{number};
  out.append(digits.data(), digits.size());
}

std::optional<std::uint64_t> leading_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && (end == text.end() || *end == '"') ? std::optional{number}
                                                                    : std::nullopt;
}

void append_event_fields(std::string& out, const core::Policy& policy, const core::Task& task) {
  out.append(R"("event":")").append(policy.spec.from).append(1, ':');
  append_number(out, task.offset);
  out += R"(","key":)";
  text::append_json_string_or_null(out, task.key);
  out += R"(,"attempt":)";
  append_number(out, task.attempt);
  out += R"(,"data":)";
  text::append_json_data(out, policy.stream.format, task.data);
}

}  // namespace

void append_event_list(std::string& out, const core::Policy& policy,
                       std::span<const core::Task> tasks) {
  out += R"("events":[)";
  for (const core::Task& task : tasks) {
    out += &task == tasks.data() ? "{" : ",{";
    append_event_fields(out, policy, task);
    out += '}';
  }
  out += ']';
}

void append_request(std::string& out, std::uint64_t id, const core::Policy& policy,
                    const Work& work) {
  out += R"({"id":")";
  append_number(out, id);
  out += R"(",)";
  if (policy.spec.batch > 1) {
    append_event_list(out, policy, work.tasks);
  } else {
    append_event_fields(out, policy, work.tasks[0]);
  }
  out += "}\n";
}

std::optional<std::uint64_t> ReplyReader::load(std::string_view line) {
  if (json_.load(line)) return std::nullopt;
  status_ = json_.field("/status").value_or("");
  is_bare_ = json_.member_count() == 2;
  // A child that prints its request, as a trace, has not answered it.
  if (status_.empty() && !json_.field("/events/0/status")) return std::nullopt;
  return leading_number(json_.field("/id").value_or(""));
}

std::optional<std::uint64_t> ReplyReader::id_in_start(std::string_view start) {
  start = start.substr(0, 4096);
  const auto name = start.find(R"("id")");
  if (!start.starts_with('{') || name == std::string_view::npos) return std::nullopt;
  return leading_number(
      start.substr(std::min(start.find_first_not_of(R"(: ")", name + 4), start.size())));
}

std::span<const Verdict> ReplyReader::verdicts(const Work& work, system::Instant started) {
  verdicts_.clear();
  if (is_bare_ && status_ == "done") return {&verdicts_.emplace_back(), 1};
  std::vector<std::string> each;
  if (!json_.each_element("/events",
                          [&](std::string_view element) { each.emplace_back(element); })) {
    return {&verdicts_.emplace_back(verdict_of(json_, work.tasks, started)), 1};
  }
  // Each element names its event, or they come in the order of the request.
  std::vector<const std::string*> answers(work.tasks.size());
  for (std::size_t i = 0; i < each.size(); ++i) {
    element_.load(each[i]);
    std::size_t index = i;
    if (const auto event = element_.field("/event")) {
      const auto offset = leading_number(event->substr(event->rfind(':') + 1));
      const auto is_it = [&](const core::Task& task) { return task.offset == offset; };
      if (i >= work.tasks.size() || !is_it(work.tasks[i])) {
        index = std::find_if(work.tasks.begin(), work.tasks.end(), is_it) - work.tasks.begin();
      }
    }
    if (index < answers.size()) answers[index] = &each[i];
  }
  for (std::size_t i = 0; i < answers.size(); ++i) {
    // An event with no answer of its own has the status of the whole reply.
    const auto fallback = fmt::format(R"({{"status":"{}"}})", status_ == "done" ? "done" : "");
    element_.load(answers[i] == nullptr ? fallback : *answers[i]);
    const bool inherits = answers[i] == nullptr && status_ != "done" && !status_.empty();
    verdicts_.push_back(verdict_of(inherits ? json_ : element_, work.tasks.subspan(i, 1), started));
  }
  if (json_.source("/emit") && output_.is_wanted()) {
    const auto why = "a reply with a status for each event must give each its own emit";
    verdicts_.assign(1, {trouble_of(Ending::failed, why, started, work.tasks.size())});
  }
  return verdicts_;
}

Verdict ReplyReader::verdict_of(text::JsonReader& reply, std::span<const core::Task> tasks,
                                system::Instant started) {
  const std::string status{reply.field("/status").value_or("")};
  const auto ended = [&](Ending ending, std::string error) {
    return trouble_of(ending, std::move(error), started, tasks.size());
  };
  if (status == "done") {
    output_.begin(tasks);
    if (output_.is_wanted()) emit(reply);
    return output_.finish(started);
  }
  std::string error{reply.field("/error").value_or("")};
  if (status == "failed" || status == "rejected") {
    return {ended(status == "failed" ? Ending::failed : Ending::rejected,
                  error.empty() ? status + ", with no error given" : error)};
  }
  if (status != "snoozed" && status != "throttled") {
    return {ended(Ending::failed, fmt::format("the reply's status is '{}', not done, failed, "
                                              "rejected, snoozed or throttled",
                                              text::excerpt(status)))};
  }
  auto trouble = ended(status == "snoozed" ? Ending::snoozed : Ending::throttled, std::move(error));
  if (const auto after = reply.field("/after")) {
    trouble->after = text::parse_duration(*after);
    if (!trouble->after) {
      return {
          ended(Ending::failed, fmt::format(R"(the reply's after is '{}', not a duration with a )"
                                            R"(unit such as "30s")",
                                            text::excerpt(*after)))};
    }
  }
  return {std::move(trouble)};
}

void ReplyReader::emit(text::JsonReader& reply) {
  const auto add = [&](std::string_view element) {
    if (output_.format() == Format::json) return output_.add(element);
    emitted_.load(element);
    const auto content = emitted_.field("").value_or("");
    const auto bytes =
        output_.format() == Format::bytes ? text::from_base64(content) : std::nullopt;
    if (!element.starts_with('"') || (output_.format() == Format::bytes && !bytes)) {
      return output_.spoil(
          "output for a text stream must be strings, and for bytes, base64 strings");
    }
    output_.add(bytes ? *bytes : content);
  };
  if (!reply.each_element("/emit", add) && reply.field("/emit")) {
    output_.spoil("the reply's emit must be a list of events");
  }
}

}  // namespace spillway::worker
