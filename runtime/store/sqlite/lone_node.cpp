#include "store/sqlite/lone_node.hpp"

#include <fmt/format.h>

#include <fstream>

#include "system/host.hpp"
#include "system/lock_file.hpp"
#include "text/units.hpp"

namespace spillway::store::sqlite {

LoneNode::LoneNode(Store& store, std::filesystem::path folder, std::string name)
    : store_{store}, folder_{std::move(folder)}, name_{std::move(name)} {
  standing_.store_epoch = system::wall_now() - system::steady_now().time_since_epoch();
  standing_.session = system::random_id();
  standing_.roster = std::make_shared<core::Roster>(core::Roster{{standing_.session}, UINT64_MAX});
}

Hold LoneNode::join(const std::string& remark, Rung /*rung*/, Tell /*tell*/) {
  auto lock = std::make_shared<system::LockFile>(folder_ / "runtime.lock");
  if (!lock->lock(system::Deadline{system::LockFile::dying_holder})) {
    throw Error{fmt::format("another runtime is already running on {}: {}", folder_.string(),
                            describe_live().value_or("it has just stopped"))};
  }
  std::ofstream{folder_ / "runtime.lock"} << describe_process(name_, remark);
  return lock;
}

std::vector<Node> LoneNode::nodes() {
  const auto lock = folder_ / "runtime.lock";
  if (!exists(lock)) return {};
  Node node;
  if (system::LockFile{lock}.is_held_elsewhere()) node.state = Node::State::live;
  node.description = system::read_file(lock, text::kib);
  if (exists(folder_ / "status"))
    node.status = system::read_file(folder_ / "status", 64 * text::mib);
  return {node};
}

bool LoneNode::is_status_wanted() {
  return !exists(folder_ / "status") || exists(folder_ / "bells" / status_topic);
}

void LoneNode::put_status(const std::string& body) {
  ::unlink((folder_ / "bells" / status_topic).c_str());
  const auto draft = folder_ / "status.new";
  if (!(std::ofstream{draft} << body << std::flush) ||
      ::rename(draft.c_str(), (folder_ / "status").c_str()) != 0) {
    throw StoreError{"cannot write " + draft.string() + ": " + system::error_text(errno)};
  }
}

std::unique_ptr<Ownership> LoneNode::try_to_lead(const std::string& route,
                                                 const std::string& /*team*/) {
  return store_.route(route).try_own();
}

}  // namespace spillway::store::sqlite
