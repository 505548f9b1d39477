// spillway-bench: the parts of the benchmark that must be compiled. bench.py runs them.
//
//   spillway-bench KIND TARGET EVENTS PRODUCERS EVENT_SIZE
//   spillway-bench worker [MILLISECONDS]

#include <fmt/format.h>

#include <future>
#include <map>
#include <random>
#include <thread>

#include "probe.hpp"

namespace spillway::bench {
namespace {

/// JSON with an id, one of 10,000 keys, and text that does not compress well.
std::vector<std::string> make_events(std::size_t count, std::size_t size) {
  std::minstd_rand random{1};
  std::string letters(size + 4096, ' ');
  for (char& letter : letters) letter = static_cast<char>('a' + random() % 26);
  std::vector<std::string> events(count);
  for (std::size_t n = 0; n < count; ++n) {
    std::string& event = events[n];
    event = size < 100
                ? fmt::format(R"({{"id":{},"":")", n)
                : fmt::format(
                      R"({{"id":{},"customer":"c{:04}","type":"created","amount":{}.5,"path":")", n,
                      n * 7919 % 10'000, n % 997);
    event.append(letters, random() % 4096, size - 2 - event.size()).append(R"("})");
  }
  return events;
}

}  // namespace

double rate_of(const Load& load, const std::function<void()>& run) {
  const auto start = system::steady_now();
  run();
  return static_cast<double>(load.events.size()) /
         std::chrono::duration<double>{system::steady_now() - start}.count();
}

void produce(const Load& load, std::size_t at_a_time,
             const std::function<void(std::size_t producer, Batch)>& publish) {
  const Batch events = load.events;
  std::vector<std::future<void>> threads;
  threads.reserve(load.producers);
  for (std::size_t producer = 0; producer < load.producers; ++producer) {
    threads.push_back(std::async(std::launch::async, [&, producer] {
      for (auto at = producer * at_a_time; at < events.size(); at += load.producers * at_a_time) {
        publish(producer, events.subspan(at, std::min(at_a_time, events.size() - at)));
      }
    }));
  }
  for (auto& thread : threads) thread.get();
}

void Stopwatch::arrived() {
  arrival_ = system::steady_now();
  has_arrived_.release();
}

void Stopwatch::run(const Load& load, const std::function<void(const std::string&)>& publish) {
  std::vector<std::int64_t> waits;
  for (const auto& event : load.events) {
    const auto start = system::steady_now();
    publish(event);
    // Asleep, this thread takes no core from what is being timed.
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
    has_arrived_.acquire();
    waits.push_back((arrival_ - start).count());
  }
  std::sort(waits.begin(), waits.end());
  fmt::print(R"({{"median":{},"p99":{}}})", waits[waits.size() / 2],
             waits[waits.size() * 99 / 100]);
}

}  // namespace spillway::bench

int main(int argc, char** argv) try {
  using namespace spillway::bench;
  const std::vector<std::string> words{argv + 1, argv + argc};
  const auto number = [&](std::size_t index) { return std::stoul(words.at(index)); };
  if (words.at(0) == "worker") {
    serve(std::chrono::milliseconds{words.size() > 1 ? number(1) : 0});
    return 0;
  }
  const std::map<std::string, void (*)(const Load&)> kinds{
      {"handler", through_handler}, {"paced", through_limit}, {"singly", singly_to_handler},
      {"wake", wake_handler},       {"redis", through_redis}, {"redis-singly", singly_to_redis},
      {"redis-wake", wake_redis},   {"pipes", through_pipes}, {"jetstream", through_jetstream}};
  kinds.at(words[0])({words.at(1), make_events(number(2), number(4)), number(3)});
} catch (const std::exception& error) {
  std::fprintf(stderr, "spillway-bench: %s\n", error.what());
  return 1;
}
