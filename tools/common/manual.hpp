#pragma once

#include <string>

#include "common/program.hpp"

// Made from the command line's own definition, so that they cannot fall behind it.
namespace spillway::tools {

std::string man_page(const CLI::App& program);
std::string completion_script(const CLI::App& program, const std::string& shell);

}  // namespace spillway::tools
