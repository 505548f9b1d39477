#pragma once

#include "actors/context.hpp"

namespace spillway::actors {

/// A supervisor: it starts its children, restarts any that crashes with crash-loop backoff and a
/// notice, never gives up, and stops them stage by stage.
ChildSpec supervisor(Context& context, std::string name, std::vector<ChildSpec> children,
                     int stage = 0);

/// The supervisor of `context.root_children`, which a reload changes.
ChildSpec root_supervisor(Context& context);

}  // namespace spillway::actors
