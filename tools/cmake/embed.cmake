# Writes a header in which `spillway::NAME` is a text, so that the program needs no file beside it.
function(spillway_embed name text)
  file(CONFIGURE OUTPUT embedded/${name}.hpp @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace spillway {
inline constexpr std::string_view @name@ = R"embedded(@text@)embedded";
}
]])
endfunction()

function(spillway_read variable file)
  file(READ ${file} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()
