#include "store/postgres/connection.hpp"

#include <fmt/format.h>
#include <postgresql/libpq-fe.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <boost/endian/conversion.hpp>
#include <deque>
#include <future>
#include <map>
#include <numeric>
#include <thread>

#include "store/postgres/left_behind.hpp"
#include "system/fd.hpp"

namespace spillway::store::postgres {
namespace {

constexpr Oid bigint_type = 20, bytea_type = 17, bigint_array = 1016, bytea_array = 1001;
constexpr int oldest_server = 14'0000;
constexpr Duration between_looks = std::chrono::milliseconds{25};

std::string one_line(const char* message) {
  std::vector<std::string> words;
  const std::string text = boost::trim_copy(std::string{message == nullptr ? "" : message});
  boost::split(words, text, boost::is_space(), boost::token_compress_on);
  return boost::join(words, " ");
}

template <class Integer>
void put_integer(std::string& out, Integer value) {
  value = boost::endian::native_to_big(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_element(std::string& out, std::int64_t number) {
  put_integer<std::int32_t>(out, number == sql::Value::null_integer ? -1 : 8);
  if (number != sql::Value::null_integer) put_integer(out, number);
}

void put_element(std::string& out, std::string_view text) {
  put_integer(out, text.data() == nullptr ? -1 : static_cast<std::int32_t>(text.size()));
  out += text;
}

std::size_t size_of(std::int64_t number) { return sizeof number; }
std::size_t size_of(std::string_view text) { return text.size(); }

/// Parameters in the server's binary form. Text has no type, and so serves as `text` or `bytea`.
struct Parameters {
  std::vector<Oid> types;
  std::vector<const char*> bytes;
  std::vector<int> sizes;
  std::deque<std::string> encoded;

  void add(Oid type, std::string_view value) {
    types.push_back(type);
    bytes.push_back(value.data());
    sizes.push_back(static_cast<int>(value.size()));
  }

  template <class Elements>
  void add_array(Oid type, Oid element_type, const Elements& elements) {
    std::string& out = encoded.emplace_back();
    const auto count = static_cast<std::uint32_t>(elements.size());
    std::size_t size = 20;
    for (const auto& element : elements) size += 4 + size_of(element);
    out.reserve(size);
    for (const std::uint32_t field : {count > 0 ? 1U : 0U, 1U, element_type})
      put_integer(out, field);
    if (count > 0) put_integer(out, (std::uint64_t{count} << 32U) | 1U);
    for (const auto& element : elements) put_element(out, element);
    add(type, out);
  }

  void operator()(std::monostate /*null*/) { add(0, {}); }
  void operator()(std::string_view text) { add(0, text.empty() ? "" : text); }
  void operator()(std::int64_t number) {
    put_integer(encoded.emplace_back(), number);
    add(bigint_type, encoded.back());
  }
  void operator()(const sql::Value::Integers* all) { add_array(bigint_array, bigint_type, *all); }
  void operator()(const sql::Value::Texts* all) { add_array(bytea_array, bytea_type, *all); }
};

std::shared_ptr<PGconn> connect_blocking(const std::string& url) {
  // What the URL says overrides what comes before it.
  const std::array<const char*, 7> keys{"connect_timeout",  "target_session_attrs",
                                        "tcp_user_timeout", "fallback_application_name",
                                        "dbname",           "client_encoding"};
  const std::array<const char*, 7> values{"3",        "read-write", "60000",
                                          "spillway", url.c_str(),  "UTF8"};
  return {PQconnectdbParams(keys.data(), values.data(), 1), PQfinish};
}

}  // namespace

Address::Address(std::string database_url) : url{std::move(database_url)} {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
  if (!options) {
    throw UsageError{
        "database: this is no valid PostgreSQL URL; check its parameters, and write special "
        "characters in the password as %25, %40 and so on"};
  }
  std::map<std::string_view, std::string> parts;
  for (const auto* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) parts[option->keyword] = option->val;
  }
  name = fmt::format("PostgreSQL at {}{}{}/{}", parts["host"], parts["port"].empty() ? "" : ":",
                     parts["port"], parts["dbname"]);
}

Result::Result(pg_result* result) : result_{result, PQclear} {}

int Result::size() const { return PQntuples(get()); }
bool Result::next() { return ++row_ < size(); }
bool Result::is_null(int column) const { return PQgetisnull(get(), row_, column) != 0; }

std::string_view Result::bytes(int column) const {
  return {PQgetvalue(get(), row_, column),
          static_cast<std::size_t>(PQgetlength(get(), row_, column))};
}

std::uint64_t Result::number(int column) const {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes(column)) number = (number << 8U) | byte;
  return number;
}

sql::Value Result::value(int column) const {
  if (is_null(column)) return {};
  return PQftype(get(), column) == bigint_type ? sql::Value{number(column)}
                                               : sql::Value{bytes(column)};
}

bool Wait::is_over(system::Instant last_sign) const {
  const Duration most =
      is_hurried() ? std::min<Duration>(silence, std::chrono::seconds{1}) : silence;
  return system::steady_now() - last_sign >= most;
}

// libpq looks up names without a deadline, and tries a URL's next host only in its blocking call.
// So that call gets a thread, which can be left behind.
Connection::Connection(const Address& address, const Wait& wait) : name_{address.name} {
  std::packaged_task task{[url = address.url] {
    system::block_signals();
    return connect_blocking(url);
  }};
  auto connected = task.get_future();
  std::thread thread;
  try {
    thread = std::thread{std::move(task)};
  } catch (const std::system_error& error) {
    throw Broken{std::string{"no thread to connect with: "} + error.what()};
  }
  const Wait for_all_hosts{std::max<Duration>(wait.silence, std::chrono::seconds{10}),
                           wait.is_hurried};
  for (const auto began = system::steady_now();
       connected.wait_for(between_looks) != std::future_status::ready;) {
    if (!for_all_hosts.is_over(began)) continue;
    thread.detach();
    has_left_a_thread_behind = true;
    throw Broken{"it does not answer", true};
  }
  thread.join();
  handle_ = connected.get();
  if (PQstatus(handle_.get()) != CONNECTION_OK)
    throw Broken{one_line(PQerrorMessage(handle_.get()))};
  if (PQserverVersion(handle_.get()) < oldest_server) throw Broken{"it is older than version 14"};
  PQsetnonblocking(handle_.get(), 1);
  // A wait for a standby that is cancelled ends in success, with only a warning.
  const auto hear = [](void* is_unreplicated, const PGresult* notice) {
    const auto source = one_line(PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION));
    if (source == "SyncRepWaitForLSN") *static_cast<bool*>(is_unreplicated) = true;
  };
  PQsetNoticeReceiver(handle_.get(), hear, &is_unreplicated_);
}

int Connection::fd() const { return PQsocket(handle_.get()); }

Result Connection::run(const std::string& sql, const sql::Values& values, const Wait& wait) {
  Parameters given;
  for (const sql::Value& value : values) std::visit(given, value.held);
  is_swollen_ =
      std::reduce(given.sizes.begin(), given.sizes.end(), std::size_t{0}) > (std::size_t{2} << 20U);
  const std::vector<int> binary(values.size(), 1);
  if (PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(values.size()),
                        given.types.data(), given.bytes.data(), given.sizes.data(), binary.data(),
                        1) == 0) {
    throw Broken{one_line(PQerrorMessage(handle_.get()))};
  }
  return finish(wait);
}

void Connection::script(const std::string& sql, const Wait& wait) {
  if (PQsendQuery(handle_.get(), sql.c_str()) == 0) {
    throw Broken{one_line(PQerrorMessage(handle_.get()))};
  }
  finish(wait);
}

Result Connection::finish(const Wait& wait) {
  Result last{nullptr};
  for (auto last_sign = system::steady_now();;) {
    const int unsent = PQflush(handle_.get());
    while (unsent == 0 && PQisBusy(handle_.get()) == 0) {
      PGresult* next = PQgetResult(handle_.get());
      if (next == nullptr) {
        check(last);
        return last;
      }
      last = Result{next};
    }
    std::array<pollfd, 1> socket{{{fd(), static_cast<short>(POLLIN | (unsent * POLLOUT)), 0}}};
    if (unsent >= 0) system::poll_until(socket, system::steady_now() + between_looks);
    // Even if the socket is quiet, since TLS may be holding bytes back.
    if (unsent < 0 || PQconsumeInput(handle_.get()) == 0) {
      throw Broken{one_line(PQerrorMessage(handle_.get()))};
    }
    if (socket[0].revents != 0) last_sign = system::steady_now();
    if (wait.is_over(last_sign)) throw Broken{"it does not answer", true};
  }
}

void Connection::check(const Result& result) const {
  if (is_unreplicated_) throw Broken{"it gave up waiting for its standby"};
  if (PQresultStatus(result.get()) != PGRES_FATAL_ERROR) return;
  const auto state = one_line(PQresultErrorField(result.get(), PG_DIAG_SQLSTATE));
  const auto message = one_line(PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY));
  // A server that has become read-only is no longer the primary, which a new connection may find.
  if (state.empty() || state.starts_with("08") || state.starts_with("57P") || state == "25006") {
    throw Broken{message.empty() ? one_line(PQerrorMessage(handle_.get())) : message};
  }
  if (state == "55P03" || state.starts_with("40")) {
    throw StoreBusy{name_ + " has a row or a table that is locked by another transaction"};
  }
  throw Refused{name_ + ": " + message, state};
}

bool Connection::catch_up() {
  std::array<pollfd, 1> socket{{{fd(), POLLIN, 0}}};
  do {
    socket[0].revents = 0;
    system::poll_until(socket, {});
  } while (socket[0].revents != 0 && PQconsumeInput(handle_.get()) != 0);
  return PQstatus(handle_.get()) == CONNECTION_OK && socket[0].revents == 0;
}

std::vector<std::string> Connection::take_notifications() {
  std::vector<std::string> payloads;
  while (PGnotify* notification = PQnotifies(handle_.get())) {
    payloads.emplace_back(notification->extra);
    PQfreemem(notification);
  }
  return payloads;
}

}  // namespace spillway::store::postgres
