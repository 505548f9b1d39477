// Redis Streams, with one consumer group.

#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include <future>

#include "probe.hpp"

namespace spillway::bench {
namespace {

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

std::vector<Redis> connect_producers(const Load& load) {
  std::vector<Redis> connections;
  while (connections.size() < load.producers) connections.emplace_back(load.target);
  connections[0].send({"XGROUP", "CREATE", "s", "g", "0", "MKSTREAM"});
  connections[0].receive();
  return connections;
}

void add_all(Redis& connection, Batch batch) {
  for (const auto& event : batch) connection.send({"XADD", "s", "*", "d", event});
  for (auto left = batch.size(); left > 0; --left) connection.receive();
}

void consume(const Load& load, const std::function<void()>& received) {
  Redis consumer{load.target};
  const auto at_a_time = std::to_string(load.batch_size());
  for (std::size_t handled = 0; handled < load.events.size();) {
    consumer.send(
        {"XREADGROUP", "GROUP", "g", "c", "COUNT", at_a_time, "BLOCK", "0", "STREAMS", "s", ">"});
    const auto reply = consumer.receive();
    received();
    const redisReply* entries = reply->element[0]->element[1];
    std::vector<std::string_view> acknowledgement{"XACK", "s", "g"};
    for (const redisReply* entry : std::span{entries->element, entries->elements}) {
      acknowledgement.emplace_back(entry->element[0]->str);
    }
    consumer.send(acknowledgement);
    handled += consumer.receive()->integer;
  }
}

}  // namespace

void through_redis(const Load& load) {
  auto connections = connect_producers(load);
  const auto publish = [&] {
    produce(load, load.batch_size(),
            [&](std::size_t own, Batch batch) { add_all(connections[own], batch); });
  };
  // As with Spillway, the consumer works while the producer does.
  const double both = rate_of(load, [&] {
    auto publishing = std::async(std::launch::async, publish);
    consume(load, [] {});
    publishing.get();
  });
  fmt::print(R"({{"both":{},"publish":{}}})", both, rate_of(load, publish));
}

void singly_to_redis(const Load& load) {
  auto connections = connect_producers(load);
  const double rate = rate_of(load, [&] {
    produce(load, 1, [&](std::size_t own, Batch one) { add_all(connections[own], one); });
  });
  fmt::print(R"({{"publish":{}}})", rate);
}

void wake_redis(const Load& load) {
  auto connections = connect_producers(load);
  Stopwatch stopwatch;
  auto consuming =
      std::async(std::launch::async, [&] { consume(load, [&] { stopwatch.arrived(); }); });
  stopwatch.run(load, [&](const std::string& event) { add_all(connections[0], {&event, 1}); });
  consuming.get();
}

}  // namespace spillway::bench
