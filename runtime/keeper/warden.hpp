#pragma once

namespace spillway::keeper {

/// Starts children as the socket says, and ends each one's whole tree. Returns when the socket
/// closes, or `guardian` (a process handle) becomes readable.
void serve_runtime(int guardian);

}  // namespace spillway::keeper
