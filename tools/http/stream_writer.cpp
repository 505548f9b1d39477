#include "tools/http/stream_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "driver/joint_append.hpp"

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
  std::vector<driver::Share> shares;
  shares.reserve(jobs.size());
  for (const Job& job : jobs) shares.push_back({job.batch.packed, job.count});
  std::vector<driver::Share*> all;
  all.reserve(jobs.size());
  for (driver::Share& share : shares) all.push_back(&share);
  try {
    driver::append_jointly(store_.stream(stream_), all, jobs[0].due, store_.patience().deadline());
  } catch (const std::exception& error) {
    const auto why =
        (store::may_have_written(error) ? "" : "not stored: ") + std::string{error.what()};
    for (Job& job : jobs) job.respond(error_response(503, why));
    return;
  }
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const store::Appended& own = shares[i].appended;
    const auto event =
        own.stored == 0 || own.first == 0 ? "null" : fmt::format(R"("{}:{}")", stream_, own.first);
    jobs[i].respond({200, fmt::format("{{\"published\":{},\"duplicates\":{},\"event\":{}}}\n",
                                      own.stored, own.duplicates, event)});
  }
}

}  // namespace spillway::http
