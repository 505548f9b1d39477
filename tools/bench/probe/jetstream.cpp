// NATS JetStream: a file store, asynchronous publishing, and a pull consumer that acknowledges a
// whole batch at once. The process ends soon after, so nothing is freed but the messages.

#include <fmt/format.h>
#include <nats/nats.h>

#include <future>

#include "probe.hpp"

namespace spillway::bench {
namespace {

void check(natsStatus status) { require(status == NATS_OK, natsStatus_GetText(status)); }

jsCtx* connect_to(const std::string& url) {
  natsConnection* connection = nullptr;
  natsOptions* options = nullptr;
  check(natsOptions_Create(&options));
  check(natsOptions_SetURL(options, url.c_str()));
  check(natsConnection_Connect(&connection, options));
  jsCtx* context = nullptr;
  check(natsConnection_JetStream(&context, connection, nullptr));
  return context;
}

}  // namespace

void through_jetstream(const Load& load) {
  jsCtx* consumer = connect_to(load.target);
  jsStreamConfig stream;
  jsStreamConfig_Init(&stream);
  stream.Name = "s";
  check(js_AddStream(nullptr, consumer, &stream, nullptr, nullptr));
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Config.AckPolicy = js_AckAll;
  options.Config.MaxAckPending = -1;
  natsSubscription* subscription = nullptr;
  check(js_PullSubscribe(&subscription, consumer, "s", "c", nullptr, &options, nullptr));
  std::vector<jsCtx*> producers(load.producers);
  for (auto& producer : producers) producer = connect_to(load.target);

  const auto publish = [&](std::size_t own, Batch batch) {
    for (const auto& event : batch) {
      check(js_PublishAsync(producers[own], "s", event.data(), static_cast<int>(event.size()),
                            nullptr));
    }
    check(js_PublishAsyncComplete(producers[own], nullptr));
  };
  const double both = rate_of(load, [&] {
    auto publishing =
        std::async(std::launch::async, [&] { produce(load, load.batch_size(), publish); });
    for (std::size_t handled = 0; handled < load.events.size();) {
      natsMsgList messages{};
      const auto wanted = std::min(load.batch_size(), load.events.size() - handled);
      check(natsSubscription_Fetch(&messages, subscription, static_cast<int>(wanted), 10'000,
                                   nullptr));
      handled += messages.Count;
      check(natsMsg_AckSync(messages.Msgs[messages.Count - 1], nullptr, nullptr));
      natsMsgList_Destroy(&messages);
    }
    publishing.get();
  });
  fmt::print(R"({{"both":{}}})", both);
}

}  // namespace spillway::bench
