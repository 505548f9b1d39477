#pragma once

#include <memory>

#include "spillway/runtime.hpp"

namespace spillway::http {

/// All that a running runtime offers over HTTP; docs/http.md lists it.
class Endpoints {
 public:
  /// `file` is the topology's name, for the commands that the dashboard suggests.
  Endpoints(Runtime& runtime, std::string file);
  ~Endpoints();

  [[nodiscard]] std::string url() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace spillway::http
