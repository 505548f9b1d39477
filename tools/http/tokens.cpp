#include "tools/http/tokens.hpp"

#include <fmt/format.h>
#include <sys/random.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>

#include "system/fd.hpp"

namespace spillway::http {
namespace {

std::string new_token() {
  std::array<unsigned char, 24> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) system::fail("cannot make a token");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string stored_token(store::Store& store, const std::string& name, bool replace) {
  auto before = store.document(name);
  if (!before.empty() && !replace) return before;
  store.swap_document({name, new_token()}, before);
  return store.document(name);
}

/// Its time does not tell how much of a guess was right.
bool matches(std::string_view given, std::string_view token) {
  if (given.size() != token.size()) return false;
  unsigned difference = 0;
  for (std::size_t i = 0; i < given.size(); ++i) difference |= given[i] ^ token[i];
  return difference == 0;
}

}  // namespace

std::string token_for(Access access, store::Store& store, const Topology& topology, bool replace) {
  const bool is_all = access == Access::all;
  const std::string& given = is_all ? topology.http_token : topology.publish_token;
  if (given.empty()) return stored_token(store, is_all ? "token/http" : "token/publish", replace);
  if (replace) throw UsageError{"the topology gives this token, so change it there"};
  return given;
}

Access Tokens::access_of(std::string_view authorization) const {
  constexpr std::string_view scheme = "Bearer ";
  if (!boost::istarts_with(authorization, scheme, std::locale::classic())) return Access::none;
  const auto given = authorization.substr(scheme.size());
  if (matches(given, all)) return Access::all;
  return matches(given, publish) ? Access::publish : Access::none;
}

}  // namespace spillway::http
