#include "store/store.hpp"

#include <fmt/format.h>

#include "store/postgres/postgres_store.hpp"
#include "store/sqlite/database.hpp"
#include "store/sqlite/sqlite_store.hpp"
#include "system/host.hpp"
#include "text/units.hpp"
#include "topology/resolve.hpp"

namespace spillway::store {

std::unique_ptr<Store> open_store(const Topology& topology, Patience patience) {
  const auto folder = topology::data_folder(topology);
  const auto mark = folder / sqlite::moved_mark;
  if (topology.database.empty()) {
    if (exists(mark)) sqlite::throw_moved(folder);
    return sqlite::open(topology, std::move(patience));
  }
  if (!(exists(mark) && is_empty(mark)) && !sqlite::databases_in(folder).empty()) {
    throw UsageError{fmt::format(
        "{} holds data that the database would leave behind; move it there with `spillway import`, "
        "or give `data` another folder",
        folder.string())};
  }
  return postgres::open(topology, std::move(patience));
}

void check_format(const std::string& place, std::uint64_t version) {
  if (version <= format_version) return;
  throw NewerFormat{fmt::format(
      "{} has format version {}, from a newer Spillway; this one reads up to version {}", place,
      version, format_version)};
}

std::string follow_source(const Topology& topology, const std::string& stream) {
  if (topology.database.empty()) return "follow";
  const auto path = (topology.folder / topology.streams.at(stream).follow).lexically_normal();
  return fmt::format("follow/{}:{}", system::host_name(), path.string());
}

std::string describe_process(const std::string& node, const std::string& remark) {
  return fmt::format("pid {} on node {}{}, since {}", ::getpid(), node, remark,
                     text::format_time(system::wall_now()));
}

}  // namespace spillway::store
