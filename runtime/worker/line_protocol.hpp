#pragma once

#include <optional>
#include <span>
#include <string>

#include "worker/output.hpp"

// The JSON Lines that a serve child reads and writes; docs/workers.md describes them.
namespace spillway::worker {

/// Appends `"events":[...]`.
void append_event_list(std::string& out, const core::Policy& policy,
                       std::span<const core::Task> tasks);
void append_request(std::string& out, std::uint64_t id, const core::Policy& policy,
                    const Work& work);

/// Reads one line at a time from a child.
class ReplyReader {
 public:
  explicit ReplyReader(const Crew& crew) : output_{crew} {}

  /// Base64 and escapes make output longer, so a line may be twice its cap.
  [[nodiscard]] std::size_t longest_line() const { return output_.cap() * 2; }

  /// The id of the request that the line answers, if it is a reply. The line must outlive its use.
  std::optional<std::uint64_t> load(std::string_view line);
  [[nodiscard]] bool is_heartbeat() const { return status_ == "alive"; }
  /// What the line says of the attempt: one verdict for it all, or one for each event.
  std::span<const Verdict> verdicts(const Work& work, system::Instant started);

  /// The id near the start of a line that is too long to read.
  static std::optional<std::uint64_t> id_in_start(std::string_view start);

 private:
  Verdict verdict_of(text::JsonReader& reply, std::span<const core::Task> tasks,
                     system::Instant started);
  void emit(text::JsonReader& reply);

  Output output_;
  text::JsonReader json_, element_, emitted_;
  std::string status_;
  bool is_bare_ = false;  ///< It has an id and a status, and nothing else.
  std::vector<Verdict> verdicts_;
};

}  // namespace spillway::worker
