// Charges orders in a C++ handler, and has a child process file each receipt.
#include <iostream>
#include <spillway/runtime.hpp>

int main() try {
  spillway::Runtime runtime{spillway::Topology::load("orders.yaml")};
  runtime.handle("charge", [](const spillway::Event& event, const std::stop_token& /*stop*/) {
    if (event.key.empty()) return spillway::Outcome::rejected("the order has no customer");
    return spillway::Outcome::done({"charged " + event.key + " for " + event.id()});
  });
  runtime.start();

  runtime.publish("orders", R"({"order": 1, "customer": "acme"})");
  runtime.publish("orders", R"({"order": 2})");
  runtime.wait_idle();

  for (const auto& letter : runtime.dead_letters())
    std::cout << letter.event << ": " << letter.error << '\n';
  return runtime.stop().stuck.empty() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
