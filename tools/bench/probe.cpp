// spillway-bench: the parts of the benchmark that must be compiled. bench.py runs them.
//
//   spillway-bench handler TOPOLOGY EVENTS PRODUCERS publish and drain through the C++ API
//   spillway-bench redis SOCKET EVENTS PRODUCERS     the same through Redis Streams
//   spillway-bench paced TOPOLOGY EVENTS             the rate at which a limited route starts
//   events spillway-bench worker                            a serve worker that does nothing
//
// Each prints one JSON object, and fails unless every event was handled.

#include <fmt/format.h>
#include <hiredis/hiredis.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <future>
#include <spillway/runtime.hpp>
#include <vector>

#include "system/clock.hpp"
#include "text/line_splitter.hpp"

namespace spillway::bench {
namespace {

constexpr std::size_t batch_size = 1000;

double seconds_since(system::Instant start) {
  return std::chrono::duration<double>{system::steady_now() - start}.count();
}

void require(bool holds, const char* what) {
  if (!holds) throw Error{what};
}

/// 200 bytes each.
std::vector<std::string> make_events(std::size_t count) {
  std::vector<std::string> events(count);
  for (std::size_t n = 0; n < count; ++n) {
    events[n] =
        fmt::format(R"({{"id":{},"customer":"c{:04}","type":"created","amount":{}.5,"path":"")", n,
                    n * 7919 % 10'000, n % 997);
    events[n].insert(events[n].size() - 1, 199 - events[n].size(), static_cast<char>('a' + n % 26));
    events[n] += '}';
  }
  return events;
}

using Batch = std::span<const std::string>;

/// Has each of `producers` threads publish its share of the batches.
void produce(Batch events, std::size_t producers,
             const std::function<void(std::size_t producer, Batch)>& publish) {
  std::vector<std::future<void>> threads;
  for (std::size_t producer = 0; producer < producers; ++producer) {
    threads.push_back(std::async(std::launch::async, [&, producer] {
      for (auto at = producer * batch_size; at < events.size(); at += producers * batch_size) {
        publish(producer, events.subspan(at, std::min(batch_size, events.size() - at)));
      }
    }));
  }
  for (auto& thread : threads) thread.get();
}

void through_handler(const std::string& topology, std::size_t count, std::size_t producers) {
  const auto events = make_events(count);
  std::atomic<std::size_t> handled = 0;
  Runtime runtime{Topology::load(topology)};
  runtime.handle("count", [&](const Event& /*event*/, const std::stop_token& /*stop*/) {
    handled.fetch_add(1, std::memory_order_relaxed);
    return Outcome::done();
  });
  runtime.start();
  const auto start = system::steady_now();
  produce(events, producers,
          [&](std::size_t /*producer*/, Batch batch) { runtime.publish("s", batch); });
  require(runtime.wait_idle() && handled == count, "events were lost or repeated");
  fmt::print(R"({{"both":{}}})", static_cast<double>(count) / seconds_since(start));
}

void through_limit(const std::string& topology, std::size_t count) {
  std::vector<system::Instant> starts(count);
  Runtime runtime{Topology::load(topology)};
  runtime.handle("count", [&](const Event& event, const std::stop_token& /*stop*/) {
    starts.at(event.offset - 1) = system::steady_now();
    return Outcome::done();
  });
  runtime.publish("s", make_events(count));
  runtime.start();
  require(runtime.wait_idle() && runtime.stats().routes.at("r").done == count, "events were lost");
  std::sort(starts.begin(), starts.end());
  std::ptrdiff_t fullest = 0;
  for (auto start = starts.begin(); start != starts.end(); ++start) {
    fullest = std::max(
        fullest, std::lower_bound(start, starts.end(), *start + std::chrono::seconds{1}) - start);
  }
  const double seconds = std::chrono::duration<double>{starts.back() - starts.front()}.count();
  fmt::print(R"({{"rate":{},"fullest_second":{}}})", static_cast<double>(count - 1) / seconds,
             fullest);
}

class Redis {
 public:
  using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

  explicit Redis(const std::string& socket)
      : context_{redisConnectUnix(socket.c_str()), redisFree} {
    require(context_ && context_->err == 0, "cannot connect to Redis");
  }

  void send(const std::vector<std::string_view>& words) {
    std::vector<const char*> starts;
    std::vector<std::size_t> sizes;
    for (const auto word : words) {
      starts.push_back(word.data());
      sizes.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(),
                           sizes.data());
  }

  Reply receive() {
    void* received = nullptr;
    require(redisGetReply(context_.get(), &received) == REDIS_OK, "Redis has gone");
    Reply reply{static_cast<redisReply*>(received), freeReplyObject};
    require(reply->type != REDIS_REPLY_ERROR, reply->str);
    return reply;
  }

 private:
  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
};

void through_redis(const std::string& socket, std::size_t count, std::size_t producers) {
  const auto events = make_events(count);
  std::vector<Redis> connections;
  while (connections.size() < producers) connections.emplace_back(socket);
  connections[0].send({"XGROUP", "CREATE", "s", "g", "0", "MKSTREAM"});
  connections[0].receive();
  const auto publish = [&] {
    produce(events, producers, [&](std::size_t producer, Batch batch) {
      for (const auto& event : batch) connections[producer].send({"XADD", "s", "*", "d", event});
      for (auto left = batch.size(); left > 0; --left) connections[producer].receive();
    });
  };
  // As with Spillway, the consumer works while the producer does.
  auto start = system::steady_now();
  auto publishing = std::async(std::launch::async, publish);
  Redis consumer{socket};
  for (std::size_t handled = 0; handled < count;) {
    consumer.send(
        {"XREADGROUP", "GROUP", "g", "c", "COUNT", "1000", "BLOCK", "0", "STREAMS", "s", ">"});
    const auto reply = consumer.receive();
    const redisReply* entries = reply->element[0]->element[1];
    std::vector<std::string_view> acknowledgement{"XACK", "s", "g"};
    for (const redisReply* entry : std::span{entries->element, entries->elements}) {
      acknowledgement.emplace_back(entry->element[0]->str);
    }
    consumer.send(acknowledgement);
    handled += consumer.receive()->integer;
  }
  publishing.get();
  const double both = static_cast<double>(count) / seconds_since(start);
  start = system::steady_now();
  publish();
  fmt::print(R"({{"both":{},"publish":{}}})", both,
             static_cast<double>(count) / seconds_since(start));
}

void serve() {
  text::LineSplitter lines{1U << 25U};
  std::array<char, 65536> buffer{};
  for (ssize_t size = 0; (size = ::read(STDIN_FILENO, buffer.data(), buffer.size())) > 0;) {
    lines.feed({buffer.data(), static_cast<std::size_t>(size)}, [](const text::Line& line) {
      fmt::print("{},\"status\":\"done\"}}\n", line.text.substr(0, line.text.find(',')));
    });
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace spillway::bench

int main(int argc, char** argv) try {
  using namespace spillway::bench;
  const std::vector<std::string> words{argv + 1, argv + argc};
  if (words.at(0) == "worker") serve();
  const auto number = [&](std::size_t index) { return std::stoul(words.at(index)); };
  if (words.at(0) == "handler") through_handler(words.at(1), number(2), number(3));
  if (words.at(0) == "paced") through_limit(words.at(1), number(2));
  if (words.at(0) == "redis") through_redis(words.at(1), number(2), number(3));
} catch (const std::exception& error) {
  std::fprintf(stderr, "spillway-bench: %s\n", error.what());
  return 1;
}
