#pragma once

#include <string>

namespace spillway::topology {

/// A JSON Schema of the topology file, for editors. It is made from the loader's own schema.
std::string json_schema();

}  // namespace spillway::topology
