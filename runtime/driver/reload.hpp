#pragma once

#include <functional>

#include "store/store.hpp"

// `spillway reload` asks through the store and sends no signal, so it can harm no other process.
namespace spillway::driver {

inline std::string reload_inbox(std::uint64_t session) { return "@/" + std::to_string(session); }
inline bool is_reload_inbox(const std::string& name) { return name.starts_with("@/"); }
inline constexpr const char* reload_topic = "reload";

/// Asks each node in turn. Throws TopologyError if one refuses the topology, and Error if there is
/// none to answer.
void request_reload(store::Store& store);

/// Calls `reload` for the oldest request, and says how it went. False if there is none.
bool answer_reload(store::Store& store, const std::function<void()>& reload);

}  // namespace spillway::driver
