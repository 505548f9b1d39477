#include "jobs/job_state.hpp"

#include "topology/resolve.hpp"

namespace spillway::jobs {

JobState load_job(store::Store& store, const std::string& job) {
  return core::decode<JobState>(store.document(job_document(job)));
}

JobRun current_run(store::Store& store, const std::string& job, const JobState& state) {
  JobRun run = state.current.value();
  const auto paging =
      core::decode<Paging>(store.stream(topology::job_stream(job)).bookmark(paging_source));
  if (paging.run == run.number) {
    run.pages = paging.pages;
    run.items = paging.items;
  }
  const auto counters = store.route(job).progress().value_or(core::Progress{}).counters;
  run.done = counters.done - std::min(counters.done, state.done_before);
  run.dead = counters.demoted - std::min(counters.demoted, state.demoted_before);
  return run;
}

std::optional<JobRun> request_run(store::Store& store, const std::string& job,
                                  const std::function<void(const JobRun&, bool)>& watch,
                                  const std::stop_token& stop) {
  const auto runtime = store.fleet().describe_live().value_or("");
  if (!store.fleet().is_shared() && runtime.find(only_job_words) != std::string::npos &&
      runtime.find(only_job_remark(job) + ',') == std::string::npos) {
    throw Error{"another job is being run by hand (" + runtime +
                "); wait for it, or use `spillway run`"};
  }
  const auto inbox = topology::job_stream(job);
  const auto id = store.route(inbox).post({});
  store.ring(store::route_topic(inbox));
  std::optional<Answer> answer;
  const system::Deadline unanswered{std::chrono::seconds{30}};
  while (!stop.stop_requested()) {
    const bool has_runtime = store.fleet().describe_live().has_value();
    const JobState state = load_job(store, job);
    for (const Answer& given : state.answers) {
      if (given.request == id) answer = given;
    }
    for (const JobRun& run : state.history) {
      if (answer && run.number == answer->run) return run;
    }
    if (!has_runtime || (!answer && unanswered.passed())) {
      store.route(inbox).withdraw(id);
      throw Error{answer ? "the runtime stopped; the run goes on when it starts again"
                         : "the runtime does not answer; does its topology have job " + job + "?"};
    }
    if (answer && state.current) watch(current_run(store, job, state), answer->was_running);
    for (system::Deadline look_again{std::chrono::milliseconds{25}, stop}; look_again.pause();) {
    }
  }
  store.route(inbox).withdraw(id);
  return std::nullopt;
}

}  // namespace spillway::jobs
