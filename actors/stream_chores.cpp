#include "actors/children.hpp"
#include "actors/chore.hpp"
#include "driver/publish.hpp"
#include "driver/retention.hpp"
#include "ingest/follower.hpp"
#include "system/folder_watch.hpp"

namespace spillway::actors {
namespace {

using namespace std::chrono_literals;

class FileFollower final : public Chore {
 public:
  FileFollower(Context& context, TopologyPointer topology, std::string stream)
      : context_{context}, topology_{std::move(topology)}, stream_{std::move(stream)} {}

  Wait step() override {
    if (!watch_ || !watch_->is_watching()) {
      watch_.reset();
      watch_ = ingest::watch_followed(follower_.path(),
                                      [this] { context_.board.ring(follow_topic(stream_)); });
    }
    const auto began = system::steady_now();
    if (follower_.step()) return 0s;
    context_.note_caught_up(stream_, began);
    return 1s;
  }

 private:
  Context& context_;
  TopologyPointer topology_;
  std::string stream_;
  ingest::Follower follower_{context_.store, *topology_, stream_,
                             [this](const std::string& kind, const std::string& message) {
                               context_.board.notice(kind, {},
                                                     "stream " + stream_ + ": " + message);
                             }};
  std::unique_ptr<system::FolderWatch> watch_;
};

class Steward final : public Chore {
 public:
  Steward(Context& context, TopologyPointer topology, std::string stream)
      : context_{context}, topology_{std::move(topology)}, stream_{std::move(stream)} {}

  Wait step() override {
    const auto to_next_delayed = driver::release_due(log_, spec_);
    const auto now = system::steady_now();
    if (driver::has_caps(spec_) && driver::enforce_caps(log_, spec_, system::wall_now())) return 0s;
    if (now >= next_trim_) {
      if (trim()) return 0s;
      const Duration shortest =
          std::min(spec_.retention.keep, spec_.retention.max_age.value_or(24h));
      next_trim_ = now + std::clamp<Duration>(shortest / 4, 250ms, 2min);
    }
    return std::min(to_next_delayed.value_or(Duration::max()), next_trim_ - now);
  }

  void finish() override {
    for (const system::Deadline deadline{500ms}; !deadline.passed() && trim();) {
    }
  }

 private:
  bool trim() {
    const auto newest = context_.topology.get();
    return newest->streams.contains(stream_) &&
           driver::trim_settled(context_.store, *newest, stream_, system::wall_now());
  }

  Context& context_;
  TopologyPointer topology_;
  std::string stream_;
  const StreamSpec& spec_ = topology_->streams.at(stream_);
  store::StreamLog& log_ = context_.store.stream(stream_);
  system::Instant next_trim_;
};

}  // namespace

ChildSpec follower_actor(Context& context, const TopologyPointer& topology,
                         const std::string& stream) {
  return chore_of<FileFollower>(context, "follower", {follow_topic(stream)}, 0, topology, stream);
}

ChildSpec steward_actor(Context& context, const TopologyPointer& topology,
                        const std::string& stream) {
  std::vector topics{store::delay_topic(stream)};
  if (topology->streams.at(stream).retention.max_size)
    topics.push_back(store::stream_topic(stream));
  return chore_of<Steward>(context, "steward", topics, 0, topology, stream);
}

}  // namespace spillway::actors
