#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "process/output_log.hpp"
#include "system/host.hpp"
#include "text/units.hpp"
#include "worker/line_protocol.hpp"
#include "worker/process_worker.hpp"

namespace spillway::worker {
namespace {

constexpr std::size_t most_unwritten = text::mib;
constexpr std::uint32_t failures_of_a_sick_child = 5;

/// One long-lived child, from its start to its end.
class ServeSession {
 public:
  explicit ServeSession(Bench& bench)
      : bench_{bench},
        child_{bench.keeper.get(),
               policy_.spec.serve,
               {},
               {[this](std::string_view bytes) { hear(bytes); },
                [this](std::string_view bytes) { err_.feed(bytes); }}} {
    desk_.hooks().child_changed(child_.pid());
  }

  /// Returns when the child has ended: with a failure, unless that was on purpose.
  std::optional<Failure> run(Work first) {
    bench_.wants_new_child = false;
    send(std::move(first));
    while (!child_.exit()) {
      for (Work work; has_room() && desk_.take(work);) send(work);
      if (requests_.empty() && is_spent()) return retire();
      if (!requests_.empty() && bench_.is_interrupted(requests_.front().work)) return interrupt();

      const auto [limit, late] = next_limit();
      const bool is_over = late != nullptr && system::steady_now() >= limit.at;
      const auto until = requests_.empty() ? retirement() : limit.at;
      if (child_.wait(until, desk_.wakeup().fd())) desk_.wakeup().clear();
      // The last look spares a child whose reply came while this process stood still.
      if (const auto [again, still_late] = next_limit();
          is_over && !child_.exit() && again.at == limit.at) {
        return time_out(again, *still_late);
      }
    }
    return mourn();
  }

 private:
  struct Request {
    std::uint64_t id = 0;
    Work work;
    std::uint64_t first_byte = 0;  ///< Among all that was sent to the child.
    system::Instant began;         ///< When the child could start on it.
    system::Instant last_sign;
  };

  [[nodiscard]] bool is_worn_out() const {
    const auto& most = policy_.spec.recycle_after;
    return (most && events_sent_ >= *most) || is_sick_ || bench_.wants_new_child;
  }

  [[nodiscard]] system::Instant retirement() const {
    return last_answer_ + policy_.spec.retire_after;
  }

  [[nodiscard]] bool is_spent() const {
    return is_worn_out() || bench_.closing.stop_requested() || system::steady_now() >= retirement();
  }

  [[nodiscard]] bool has_room() const {
    return requests_.size() < policy_.attempts_per_worker && !is_worn_out() &&
           child_.unwritten_input() < most_unwritten && !bench_.closing.stop_requested();
  }

  void send(Work work) {
    const auto before = child_.input().size();
    append_request(child_.input(), ++last_id_, policy_, work);
    events_sent_ += work.tasks.size();
    const auto began = last_id_ == first_id_ ? system::steady_now() : work.started;
    requests_.push_back({last_id_, std::move(work), bytes_sent_, began, began});
    bytes_sent_ += child_.input().size() - before;
  }

  /// A child that works in order is only on its oldest request, so the others have no clock yet.
  std::pair<Limit, Request*> next_limit() {
    std::pair<Limit, Request*> next{{system::no_deadline, Ending::timeout}, nullptr};
    for (Request& request : requests_) {
      const Limit limit =
          limit_of(policy_, request.began, std::max(request.last_sign, last_chatter()));
      if (limit.at < next.first.at) next = {limit, &request};
      if (in_order_ || !policy_.spec.idle_timeout) break;
    }
    return next;
  }

  [[nodiscard]] system::Instant last_chatter() const {
    return in_order_ ? child_.last_output() : last_plain_line_;
  }

  void hear(std::string_view bytes) {
    if (ending_) return out_.feed(bytes);
    now_ = system::steady_now();
    lines_.feed(bytes, [&](const text::Line& line) { hear(line); });
  }

  void hear(const text::Line& line) {
    auto id = line.cut ? ReplyReader::id_in_start(line.text) : replies_.load(line.text);
    const bool may_be_reply = line.cut && line.text.starts_with('{') && !requests_.empty();
    if (may_be_reply && id.value_or(0) < first_id_ && (in_order_ || requests_.size() == 1)) {
      id = requests_.front().id;
    }
    auto request = requests_.begin();
    if (id && request != requests_.end() && request->id != *id) {
      request = std::partition_point(request, requests_.end(), [&](auto& r) { return r.id < *id; });
    }
    if (request == requests_.end() || request->id != id) {
      last_plain_line_ = now_;
      return out_.write(line);
    }
    if (line.cut) {
      const auto why = "its reply is over " + text::format_size(replies_.longest_line());
      const Verdict failed{
          trouble_of(Ending::failed, why, request->began, request->work.tasks.size())};
      answer(request, {&failed, 1});
    } else if (replies_.is_heartbeat()) {
      request->last_sign = now_;
    } else {
      answer(request, replies_.verdicts(request->work, request->began));
    }
  }

  void answer(const std::deque<Request>::iterator& request, std::span<const Verdict> verdicts) {
    const auto& trouble = verdicts[0].trouble;
    if (!trouble) {
      failures_in_a_row_ = 0;
      bench_.crew.successes.fetch_add(1, std::memory_order_relaxed);
      err_.forget_tail();
    } else if (trouble->attempt.outcome == Ending::failed && trouble->suspects == 1 &&
               request->work.tasks[0].attempt == 1) {
      note_failure();
    }
    has_answered_ = true;
    last_answer_ = now_;
    desk_.finish(request->work, verdicts);
    const bool was_oldest = request == requests_.begin();
    requests_.erase(request);
    if (in_order_ && was_oldest && !requests_.empty()) requests_.front().began = now_;
  }

  void note_failure() {
    const auto successes = bench_.crew.successes.load(std::memory_order_relaxed);
    if (failures_in_a_row_++ == 0) successes_before_ = successes;
    if (is_sick_ || failures_in_a_row_ < failures_of_a_sick_child || successes == successes_before_)
      return;
    is_sick_ = true;
    desk_.hooks().notice("child_replaced",
                         fmt::format("child {} failed {} events in a row while others succeeded",
                                     child_.pid(), failures_in_a_row_));
  }

  std::optional<Failure> retire() {
    ending_ = true;
    desk_.recall();
    child_.close_input();
    const auto deadline = system::steady_now() + policy_.spec.kill_grace;
    while (!child_.exit() && system::steady_now() < deadline) child_.wait(deadline);
    // It has had its grace, so SIGTERM only gets a moment.
    end_child(std::min<Duration>(policy_.spec.kill_grace, std::chrono::seconds{1}));
    return std::nullopt;
  }

  void end_child(Duration grace) {
    ending_ = true;
    child_.terminate(grace);
    out_.finish();
    err_.finish();
    desk_.hooks().child_changed(0);
  }

  std::optional<Failure> interrupt() {
    end_child(policy_.spec.kill_grace);
    for (const Request& request : requests_) desk_.give_back(request.work);
    return std::nullopt;
  }

  std::optional<Failure> time_out(const Limit& limit, const Request& late) {
    desk_.recall();
    const auto bytes_read = std::max(bytes_sent_ - child_.unread_input(), late.first_byte + 1);
    std::string what = limit.describe(policy_);
    if (!has_answered_) what += ", and the child has never replied; does it flush its output?";
    end_child(policy_.spec.kill_grace);
    blame(bytes_read, what, [&](const Request& request) {
      return &request == &late ? limit.ending : Ending::interrupted;
    });
    return std::nullopt;
  }

  std::optional<Failure> mourn() {
    now_ = system::steady_now();
    lines_.finish([&](const text::Line& line) { hear(line); });
    const auto bytes_read = bytes_sent_ - child_.unread_input();
    end_child({});
    const auto what = "its child " + child_.exit().value().describe();
    blame(bytes_read, what, [](const Request&) { return Ending::orphaned; });
    return Failure{err_.explain(what), !has_answered_ && bytes_read == 0};
  }

  /// Every request that the child had begun to read is a suspect. The others cost nothing.
  void blame(std::uint64_t bytes_read, const std::string& what,
             const std::function<Ending(const Request&)>& ending_of) {
    std::size_t suspects = 0;
    for (const Request& request : requests_) {
      suspects += request.first_byte < bytes_read ? request.work.tasks.size() : 0;
    }
    for (const Request& request : requests_) {
      if (request.first_byte >= bytes_read) {
        desk_.give_back(request.work);
        continue;
      }
      auto trouble = trouble_of(ending_of(request), err_.explain(what), request.began, suspects);
      trouble->attempt.exit_code = child_.exit().value().code;
      trouble->attempt.signal = child_.exit().value().signal;
      const Verdict verdict{std::move(trouble)};
      desk_.finish(request.work, {&verdict, 1});
    }
  }

  Bench& bench_;
  Desk& desk_ = bench_.desk;
  const core::Policy& policy_ = bench_.crew.policy;
  const bool in_order_ = policy_.spec.multiplex == 1;
  ReplyReader replies_{bench_.crew};
  text::LineSplitter lines_{replies_.longest_line()};
  process::OutputLog out_{*desk_.hooks().log, policy_.name, {}, "stdout"};
  process::OutputLog err_{*desk_.hooks().log, policy_.name, {}, "stderr"};

  // Ids start at a random number, so that no line from another source can answer a request.
  const std::uint64_t first_id_ = 100'000'000 + system::random_id() % 800'000'000;
  std::uint64_t last_id_ = first_id_ - 1;
  std::deque<Request> requests_;
  std::uint64_t bytes_sent_ = 0;
  std::uint64_t events_sent_ = 0;
  system::Instant now_;
  system::Instant last_plain_line_;
  system::Instant last_answer_;
  std::uint32_t failures_in_a_row_ = 0;
  std::uint64_t successes_before_ = 0;
  bool has_answered_ = false;
  bool is_sick_ = false;
  bool ending_ = false;
  process::Child child_;
};

}  // namespace

std::optional<Failure> run_serve(Bench& bench) {
  for (Work work; !bench.closing.stop_requested();) {
    if (!bench.desk.take(work)) {
      bench.keeper.release();
      bench.desk.idle(system::no_deadline);
      continue;
    }
    std::optional<ServeSession> session;
    try {
      session.emplace(bench);
    } catch (const process::CannotStart& error) {
      bench.desk.give_back(work);
      return Failure{error.what(), true};
    }
    if (auto failure = session->run(std::exchange(work, {}))) return failure;
  }
  return std::nullopt;
}

}  // namespace spillway::worker
