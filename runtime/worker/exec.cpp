#include <fmt/format.h>

#include <algorithm>

#include "core/ledger.hpp"
#include "process/output_log.hpp"
#include "text/command_template.hpp"
#include "worker/output.hpp"
#include "worker/process_worker.hpp"

namespace spillway::worker {
namespace {

constexpr Duration keeper_idle_life = std::chrono::seconds{5};

Ending ending_of(const process::Exit& exit, const ExitCodes& codes) {
  if (!exit.code) return Ending::orphaned;
  const auto is_among = [&](const auto& list) {
    return std::count(list.begin(), list.end(), *exit.code) > 0;
  };
  if (exit.code == 0 || is_among(codes.done)) return Ending::done;
  if (is_among(codes.rejected)) return Ending::rejected;
  return is_among(codes.throttled) ? Ending::throttled : Ending::failed;
}

/// Runs each attempt in a child of its own.
class ExecRunner {
 public:
  explicit ExecRunner(Bench& bench) : bench_{bench} {}

  /// Throws CannotStart.
  Verdict run(const Work& work) {
    const auto rejected = [&](const std::exception& error) {
      return Verdict{trouble_of(Ending::rejected, error.what(), work.started, work.tasks.size())};
    };
    try {
      return run_child(work, command_.fill(work.tasks[0].data, json_), input_of(work));
    } catch (const text::TemplateError& error) {
      return rejected(error);
    } catch (const std::length_error& error) {
      return rejected(error);
    }
  }

 private:
  [[nodiscard]] std::string input_of(const Work& work) const {
    std::string input;
    if (!policy_.spec.use_stdin.value_or(!command_.has_holes())) return input;
    for (const core::Task& task : work.tasks) {
      if (policy_.spec.batch > 1 && task.data.find('\n') != std::string_view::npos) {
        throw text::TemplateError{"a batch is one event a line, and this event has several lines"};
      }
      input += task.data;
      if (policy_.stream.format != Format::bytes && !task.data.ends_with('\n')) input += '\n';
    }
    return input;
  }

  Verdict run_child(const Work& work, Command command, std::string input) {
    const core::Task& first = work.tasks[0];
    const auto event = core::event_id(policy_.spec.from, first.offset);
    const Hooks& hooks = bench_.desk.hooks();
    process::OutputLog out{*hooks.log, policy_.name, event, "stdout"};
    process::OutputLog err{*hooks.log, policy_.name, event, "stderr"};
    text::LineSplitter lines{output_.cap()};
    const auto emit = [&](const text::Line& line) {
      if (line.cut) output_.overflow();
      if (!line.cut && !text::is_blank(line.text)) output_.add(text::without_bom(line.text));
    };
    const auto take_out = [&](std::string_view bytes) {
      output_.is_wanted() ? lines.feed(bytes, emit) : out.feed(bytes);
    };
    output_.begin(work.tasks);

    process::Child child{bench_.keeper.get(),
                         std::move(command),
                         {"SPILLWAY_EVENT=" + event, fmt::format("SPILLWAY_KEY={}", first.key),
                          fmt::format("SPILLWAY_ATTEMPT={}", first.attempt)},
                         {take_out, [&](std::string_view bytes) { err.feed(bytes); }}};
    const auto started = system::steady_now();
    hooks.child_changed(child.pid());
    child.input() = std::move(input);
    child.close_input();
    const auto cut_short = await(child, work, started);
    hooks.child_changed(0);
    lines.finish(emit);
    out.finish();
    err.finish();

    const process::Exit exit = child.exit().value();
    const Ending ending = cut_short ? cut_short->ending : ending_of(exit, policy_.spec.exit_codes);
    if (ending == Ending::done) return output_.finish(started);
    const bool interrupted = ending == Ending::interrupted;
    const auto what = cut_short && !interrupted ? cut_short->describe(policy_) : exit.describe();
    auto trouble =
        trouble_of(ending, err.explain(what), started, interrupted ? 1 : work.tasks.size());
    trouble->attempt.exit_code = exit.code;
    trouble->attempt.signal = exit.signal;
    return {std::move(trouble)};
  }

  /// Returns what cut the child short, if anything did.
  std::optional<Limit> await(process::Child& child, const Work& work, system::Instant started) {
    while (!child.exit()) {
      Limit limit = limit_of(policy_, started, child.last_output());
      if (bench_.is_interrupted(work)) limit = {started, Ending::interrupted};
      if (output_.has_overflowed()) limit = {started, Ending::done};  // Its output then fails it.
      const bool is_over = system::steady_now() >= limit.at;
      if (child.wait(limit.at, bench_.desk.wakeup().fd())) bench_.desk.wakeup().clear();
      // The last look spares a child whose end or output came while this process stood still.
      const bool spoke = limit.ending == Ending::idle_timeout && child.last_output() >= limit.at;
      if (!is_over || child.exit() || spoke) continue;
      child.terminate(policy_.spec.kill_grace);
      return limit;
    }
    return std::nullopt;
  }

  Bench& bench_;
  const core::Policy& policy_ = bench_.crew.policy;
  text::CommandTemplate command_{policy_.spec.exec};
  text::JsonReader json_;
  Output output_{bench_.crew};
};

}  // namespace

std::optional<Failure> run_exec(Bench& bench) {
  ExecRunner runner{bench};
  auto last_work = system::steady_now();
  for (Work work; !bench.closing.stop_requested();) {
    if (!bench.desk.take(work)) {
      if (system::steady_now() >= last_work + keeper_idle_life) bench.keeper.release();
      bench.desk.idle(bench.keeper.is_held() ? last_work + keeper_idle_life : system::no_deadline);
      continue;
    }
    try {
      const Verdict verdict = runner.run(work);
      bench.desk.finish(work, {&verdict, 1});
    } catch (const process::CannotStart& error) {
      bench.desk.give_back(work);
      return Failure{error.what(), true};
    }
    last_work = system::steady_now();
  }
  return std::nullopt;
}

}  // namespace spillway::worker
