#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// What the server and its endpoints say to each other, with no HTTP library in it.
namespace spillway::http {

struct Response {
  unsigned status = 200;
  std::string body;
  const char* content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
};

Response error_response(unsigned status, const std::string& message);

/// Valid during the call that it is given to.
struct RequestHead {
  std::string_view method;
  std::string_view target;
  std::function<std::string_view(const char* name)> header;
};

/// May be called on any thread, once.
using Respond = std::function<void(Response)>;

/// A request that may send its body.
struct Accepted {
  std::uint64_t body_limit = 0;
  /// Called on the server's thread, so it must not block.
  std::function<void(std::string body, Respond)> handle;
  bool is_trusted = true;
};

/// Decides from the head alone, so that nobody without a token can make the server hold a body.
using Router = std::function<std::variant<Response, Accepted>(const RequestHead&)>;

}  // namespace spillway::http
