#include "tools/http/stream_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace spillway::http {

StreamWriter::StreamWriter(store::Store& store, std::string stream)
    : store_{store}, stream_{std::move(stream)}, thread_{[this](const std::stop_token& stop) {
        run(stop);
      }} {}

void StreamWriter::add(Job job) {
  const std::lock_guard lock{mutex_};
  waiting_.push_back(std::move(job));
  if (waiting_.size() == 1) arrived_.notify_one();
}

void StreamWriter::run(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  while (arrived_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    auto jobs = std::exchange(waiting_, {});
    lock.unlock();
    for (auto first = jobs.begin(); first != jobs.end();) {
      const auto last =
          std::find_if(first, jobs.end(), [&](const Job& job) { return job.due != first->due; });
      write({std::exchange(first, last), last});
    }
    lock.lock();
  }
}

void StreamWriter::write(std::span<Job> jobs) {
  std::string packed;
  for (const Job& job : jobs) packed += job.batch.packed;
  store::Appended appended;
  try {
    appended = store_.stream(stream_).append({.packed = packed, .due = jobs[0].due},
                                             store_.patience().deadline());
  } catch (const std::exception& error) {
    const bool is_unknown = dynamic_cast<const store::Unanswered*>(&error) != nullptr;
    const auto why = (is_unknown ? "" : "not stored: ") + std::string{error.what()};
    for (Job& job : jobs) job.respond(error_response(503, why));
    return;
  }
  auto left_out = appended.left_out.begin();
  std::uint32_t end = 0;
  for (Job& job : jobs) {
    end += job.count;
    const auto next = std::lower_bound(left_out, appended.left_out.end(), end);
    const auto duplicates = static_cast<std::uint32_t>(next - std::exchange(left_out, next));
    const auto stored = job.count - duplicates;
    const auto event =
        stored == 0 || job.due ? "null" : fmt::format(R"("{}:{}")", stream_, appended.first);
    appended.first += stored;
    job.respond({200, fmt::format("{{\"published\":{},\"duplicates\":{},\"event\":{}}}\n", stored,
                                  duplicates, event)});
  }
}

}  // namespace spillway::http
