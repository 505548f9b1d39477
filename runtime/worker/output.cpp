#include "worker/output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::worker {

Output::Output(const Crew& crew) : cap_{16 * text::mib} {
  if (!crew.output_stream) return;
  intake_.emplace(*crew.output_stream);
  cap_ = std::max<std::size_t>(cap_, crew.output_stream->max_event_size);
}

void Output::begin(std::span<const core::Task> sources) {
  const auto same_key = [&](const core::Task& task) { return task.key == sources[0].key; };
  key_ = std::all_of(sources.begin() + 1, sources.end(), same_key) ? sources[0].key : "";
  sources_ = sources.size();
  batch_.packed.clear();
  count_ = 0;
  has_overflowed_ = false;
  problem_.reset();
}

void Output::add(std::string_view event) {
  if (!intake_ || problem_) return;
  if (batch_.packed.size() + event.size() > cap_) return overflow();
  ++count_;
  if (const auto problem = intake_->add(batch_, event, {.fallback_key = key_})) {
    spoil(fmt::format("output {} is no valid event ({}): {}", count_, *problem,
                      text::excerpt(event)));
  }
}

void Output::spoil(const std::string& why) {
  if (!problem_) problem_ = why;
  batch_ = {};
}

void Output::overflow() {
  has_overflowed_ = true;
  spoil("its output is over the cap of " + text::format_size(cap_));
}

Verdict Output::finish(system::Instant started) {
  if (problem_) return {trouble_of(Ending::failed, *problem_, started, sources_)};
  return {nullptr, std::move(batch_)};
}

}  // namespace spillway::worker
