#include "tools/http/server.hpp"

#include <fmt/format.h>

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <thread>

#include "spillway/error.hpp"
#include "system/clock.hpp"
#include "system/fd.hpp"
#include "text/escape.hpp"
#include "text/units.hpp"

namespace spillway::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using namespace std::chrono_literals;
using asio::ip::tcp;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

constexpr std::uint32_t most_header_bytes = 16 * text::kib;
constexpr std::uint64_t most_held_bytes = 64 * text::mib;
constexpr std::size_t most_connections = 512;
constexpr Duration header_time = 10s;
constexpr Duration idle_time = 60s;
constexpr Duration transfer_time = 30s;

}  // namespace

class Connection;

/// What the connections of one server share. Only its thread touches this.
struct Crowd {
  Router router;
  std::list<Connection*> connections;  ///< Oldest first.
  std::uint64_t held_bytes = 0;
  std::atomic<int> unanswered = 0;
  std::atomic<bool> is_closing = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, Crowd& crowd)
      : socket_{std::move(socket)},
        crowd_{crowd},
        place_{crowd.connections.insert(crowd.connections.end(), this)} {}

  ~Connection() {
    hold(0);
    crowd_.connections.erase(place_);
  }

  void read_head() {
    allow(is_trusted_ ? idle_time : header_time);
    parser_.emplace();
    parser_->header_limit(most_header_bytes);
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
    beast::http::async_read_header(socket_, buffer_, *parser_, then(&Connection::on_head));
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
  }

  [[nodiscard]] bool is_late(system::Instant now) const { return now > deadline_; }
  [[nodiscard]] bool is_expendable() const { return !is_trusted_ && socket_.is_open(); }

 private:
  struct Step {
    std::shared_ptr<Connection> connection;
    void (Connection::*next)(error_code);

    void operator()(error_code error, std::size_t /*bytes*/) const { (*connection.*next)(error); }
  };

  Step then(void (Connection::*next)(error_code)) { return {shared_from_this(), next}; }
  void allow(Duration time) { deadline_ = system::steady_now() + time; }
  void hold(std::uint64_t bytes) { crowd_.held_bytes += bytes - std::exchange(held_, bytes); }

  void on_head(error_code error) {
    if (error) return refuse(error);
    const auto& request = parser_->get();
    auto route =
        crowd_.router({request.method_string(), request.target(),
                       [&](const char* name) -> std::string_view { return request[name]; }});
    if (crowd_.is_closing) route = error_response(503, "the runtime is stopping");
    if (auto* response = std::get_if<Response>(&route)) return send(std::move(*response));
    accepted_ = std::get<Accepted>(std::move(route));
    is_trusted_ = accepted_.is_trusted;

    const auto size =
        parser_->content_length().value_or(parser_->is_done() ? 0 : accepted_.body_limit);
    if (size > accepted_.body_limit) return refuse(beast::http::error::body_limit);
    if (size > 64 * text::kib && crowd_.held_bytes > most_held_bytes) {
      return send(error_response(503, "too many large requests at once; try again"));
    }
    hold(size);
    parser_->body_limit(accepted_.body_limit);
    allow(transfer_time);
    if (!beast::iequals(request["Expect"], "100-continue")) return read_body({});
    out_ = "HTTP/1.1 100 Continue\r\n\r\n";
    asio::async_write(socket_, asio::buffer(out_), then(&Connection::read_body));
  }

  void read_body(error_code error) {
    // A small body has come with its head, and needs no trip through the event loop.
    if (!error && !parser_->is_done() && parser_->content_length() &&
        buffer_.size() >= *parser_->content_length()) {
      buffer_.consume(parser_->put(buffer_.data(), error));
    }
    if (error || parser_->is_done()) return on_body(error);
    buffer_.reserve(64 * text::kib);
    beast::http::async_read(socket_, buffer_, *parser_, then(&Connection::on_body));
  }

  void on_body(error_code error) {
    if (error) return refuse(error);
    deadline_ = system::no_deadline;
    ++crowd_.unanswered;
    accepted_.handle(
        std::move(parser_->get().body()), [self = shared_from_this()](Response response) mutable {
          const auto executor = self->socket_.get_executor();
          asio::post(executor, [moved = std::move(self), answer = std::move(response)]() mutable {
            moved->send(std::move(answer));
            --moved->crowd_.unanswered;
          });
        });
  }

  void refuse(error_code error) {
    if (error == beast::http::error::header_limit) {
      send(error_response(431, "the headers are over " + text::format_size(most_header_bytes)));
    } else if (error == beast::http::error::body_limit) {
      send(error_response(413, "the body is over " + text::format_size(accepted_.body_limit)));
    } else if (error.category() == make_error_code(beast::http::error::bad_method).category() &&
               error != beast::http::error::end_of_stream) {
      send(error_response(400, "not a valid request: " + error.message()));
    }
  }

  void send(Response response) {
    const bool is_whole = parser_->is_header_done() && parser_->is_done();
    const bool stays = is_whole && parser_->keep_alive() && !crowd_.is_closing;
    out_ = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n"
        "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
        response.status,
        std::string_view{obsolete_reason(static_cast<beast::http::status>(response.status))},
        response.content_type, response.body.size(), stays ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers)
      out_ += fmt::format("{}: {}\r\n", name, value);
    out_ += "\r\n";
    if (parser_->get().method() != beast::http::verb::head) out_ += response.body;
    hold(0);
    allow(transfer_time);
    asio::async_write(socket_, asio::buffer(out_),
                      then(stays ? &Connection::on_sent : &Connection::on_last_sent));
  }

  void on_sent(error_code error) {
    if (out_.size() > 4 * text::kib) std::string{}.swap(out_);
    if (!error) read_head();
  }

  // Closing with input unread would reset the connection, and the client might not see the answer.
  void on_last_sent(error_code error) {
    if (!error) socket_.shutdown(tcp::socket::shutdown_send, error);
    allow(2s);
    discard(error);
  }

  void discard(error_code error) {
    if (!error)
      socket_.async_read_some(buffer_.prepare(16 * text::kib), then(&Connection::discard));
  }

  Socket socket_;
  Crowd& crowd_;
  std::list<Connection*>::iterator place_;
  beast::flat_buffer buffer_{128 * text::kib};
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  Accepted accepted_;
  std::string out_;
  std::uint64_t held_ = 0;
  system::Instant deadline_;
  bool is_trusted_ = false;
};

struct Server::Listener {
  void accept() {
    acceptor.async_accept(context, [this](error_code error, Socket socket) {
      if (error)
        return void(is_accepting =
                        false);  // Out of descriptors, most likely; the sweep tries again.
      auto& all = crowd.connections;
      // Connections that have shown no token make way, so that they cannot lock out one that has.
      const auto oldest =
          std::find_if(all.begin(), all.end(), [](auto* c) { return c->is_expendable(); });
      if (all.size() >= most_connections && oldest != all.end()) (*oldest)->close();
      if (all.size() < most_connections || oldest != all.end()) {
        socket.set_option(tcp::no_delay{true}, error);
        std::make_shared<Connection>(std::move(socket), crowd)->read_head();
      }
      accept();
    });
  }

  /// One timer for all connections is cheaper than one for each request.
  void sweep() {
    if (!std::exchange(is_accepting, true)) accept();
    const auto now = system::steady_now();
    for (Connection* connection : crowd.connections) {
      if (connection->is_late(now)) connection->close();
    }
    timer.expires_after(1s);
    timer.async_wait([this](error_code) { sweep(); });
  }

  void run() {
    system::block_signals();
    while (!context.stopped()) {
      try {
        context.run();
      } catch (const std::exception&) {
        continue;  // It ended one connection, whose client sees it close.
      }
    }
  }

  Crowd crowd;
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  asio::steady_timer timer{context};
  bool is_accepting = false;
  std::thread thread;
};

Response error_response(unsigned status, const std::string& message) {
  Response response{status, R"({"error":)"};
  text::append_json_string(response.body, message);
  response.body += "}\n";
  return response;
}

Server::Server(const topology::Address& address, Router router)
    : listener_{std::make_unique<Listener>()} {
  listener_->crowd.router = std::move(router);
  try {
    listener_->acceptor = {listener_->context,
                           {asio::ip::make_address(address.host), address.port}};
  } catch (const boost::system::system_error& error) {
    throw Error{fmt::format("http: cannot listen on {}:{}: {}", address.host, address.port,
                            error.code().message())};
  }
  listener_->sweep();
  listener_->thread = std::thread{[this] { listener_->run(); }};
}

Server::~Server() { stop(); }

void Server::stop() {
  if (!listener_->thread.joinable()) return;
  listener_->crowd.is_closing = true;
  for (system::Deadline deadline{2s}; listener_->crowd.unanswered > 0 && deadline.pause();) {
  }
  listener_->context.stop();
  listener_->thread.join();
}

std::string Server::url() const {
  const auto endpoint = listener_->acceptor.local_endpoint();
  const auto host = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? '[' + host + ']' : host,
                     endpoint.port());
}

}  // namespace spillway::http
