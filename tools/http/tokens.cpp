#include "tools/http/tokens.hpp"

#include <fmt/format.h>
#include <sys/random.h>

#include <array>
#include <boost/algorithm/string.hpp>

#include "spillway/error.hpp"
#include "system/clock.hpp"
#include "system/lock_file.hpp"
#include "topology/resolve.hpp"

namespace spillway::http {
namespace {

std::string stored_token(const Topology& topology, const char* name) {
  const auto path = topology::data_folder(topology) / "tokens" / name;
  const system::LockFile lock{topology::data_folder(topology) / "tokens.lock"};
  for (system::Deadline deadline{std::chrono::seconds{5}}; !exists(path) && !lock.try_lock();) {
    if (!deadline.pause()) throw StoreBusy{path.string() + " is being made by another process"};
  }
  if (!exists(path)) {
    std::array<unsigned char, 24> bytes{};
    if (::getentropy(bytes.data(), bytes.size()) != 0) system::fail("cannot make a token");
    system::make_folders(path.parent_path());
    system::write_file(path, fmt::format("{:02x}\n", fmt::join(bytes, "")));
  }
  auto token = boost::trim_copy(system::read_file(path, 1024));
  if (token.size() < 8)
    throw Error{path.string() + " holds no token; delete it to have a new one made"};
  return token;
}

bool matches(std::string_view given, std::string_view token) {
  unsigned difference = given.size() == token.size() ? 0 : 1;
  for (std::size_t i = 0; i < given.size(); ++i) difference |= given[i] ^ token[i % token.size()];
  return difference == 0;
}

}  // namespace

Tokens::Tokens(const Topology& topology)
    : all{topology.http_token.empty() ? stored_token(topology, "http") : topology.http_token},
      publish{topology.publish_token.empty() ? stored_token(topology, "publish")
                                             : topology.publish_token} {}

Access Tokens::access_of(std::string_view authorization) const {
  constexpr std::string_view scheme = "Bearer ";
  if (!authorization.starts_with(scheme) && !authorization.starts_with("bearer "))
    return Access::none;
  const auto given = authorization.substr(scheme.size());
  if (matches(given, all)) return Access::all;
  return matches(given, publish) ? Access::publish : Access::none;
}

}  // namespace spillway::http
