#include "simulation/memory_store.hpp"

namespace spillway::simulation {

store::StreamLog& MemoryStore::stream(const std::string& name) {
  auto& log = streams_[name];
  if (!log) log = open_stream(link, name);
  return *log;
}

store::RouteStore& MemoryStore::route(const std::string& name) {
  auto& route = routes_[name];
  if (!route) route = open_route(link, name, [this](auto& kept) { return is_held(kept, 0); });
  return *route;
}

std::map<std::string, core::Progress> MemoryStore::routes() {
  link.before();
  std::map<std::string, core::Progress> all;
  for (const auto& [name, route] : data_.routes) {
    if (!route.progress.empty()) all[name] = core::decode<core::Progress>(route.progress);
  }
  return all;
}

std::vector<std::string> MemoryStore::routes_with_letters() {
  link.before();
  std::vector<std::string> names;
  for (const auto& [name, route] : data_.routes) {
    const auto is_open = [](auto& letter) { return !letter.second.second; };
    if (std::any_of(route.inbox.begin(), route.inbox.end(), is_open)) names.push_back(name);
  }
  return names;
}

std::vector<std::string> MemoryStore::routes_with_parcels() {
  link.before();
  std::vector<std::string> names;
  for (const auto& [name, route] : data_.routes) {
    if (!route.outbox.empty()) names.push_back(name);
  }
  return names;
}

std::string MemoryStore::document(const std::string& name) {
  link.before();
  return data_.documents[name];
}

bool MemoryStore::put_documents(std::span<const store::Document> documents, bool /*sync*/,
                                const store::Document* guard) {
  link.before();
  if (guard != nullptr && data_.documents[guard->name] != guard->body) return false;
  for (const store::Document& document : documents) data_.documents[document.name] = document.body;
  link.after_write();
  return true;
}

bool MemoryStore::swap_document(const store::Document& document, const std::string& expected) {
  if (this->document(document.name) != expected) return false;
  return put_documents({&document, 1}, true, nullptr);
}

store::Standing MemoryStore::standing() {
  const bool has_lapsed = is_shared_ && system::steady_now() - renewed_ >= lapse_after;
  if (has_lapsed && !standing_.has_lapsed) ++standing_.lapses;
  standing_.has_lapsed = has_lapsed;
  return standing_;
}

bool MemoryStore::is_held(const MemoryData::Route& route, std::uint64_t asker) const {
  if (route.owner.value_or(0) == 0) return route.owner.has_value();
  const auto owner = data_.sessions.find(*route.owner);
  if (owner == data_.sessions.end() || route.owner == asker) return false;
  if (!is_shared_) return true;
  const bool asker_stays = data_.sessions.contains(asker) && !data_.sessions.at(asker).is_leaving;
  return system::steady_now() - std::max(owner->second.renewed, route.touched) < lead_patience &&
         !(owner->second.is_leaving && asker_stays);
}

std::unique_ptr<store::Ownership> MemoryStore::try_to_lead(const std::string& route,
                                                           const std::string& team) {
  const auto session = standing().session;
  if (standing_.has_lapsed) return nullptr;
  link.before();
  data_.routes[route].team = team;
  for (const auto& [name, kept] : data_.routes) {
    if (kept.team == team && (name == route || kept.owner != 0) && is_held(kept, session))
      return nullptr;
  }
  for (auto& [name, kept] : data_.routes) {
    if (kept.team != team || kept.owner.value_or(0) == 0 || kept.owner == session) continue;
    kept.owner.reset();
    ++kept.epoch;
  }
  return take_route(link, route, session);
}

std::vector<store::Mail> MemoryStore::exchange(const store::Exchange& exchange) {
  link.before();
  MemoryData::Route& kept = data_.routes[exchange.route];
  for (const auto& body : exchange.to_lead) {
    if (!data_.sessions.contains(exchange.session)) break;
    kept.mail.push_back({++data_.last_number, store::Mail::for_lead, body});
    if (kept.owner.value_or(0) != 0) data_.ring(store::mail_topic(exchange.route), *kept.owner);
  }
  std::erase_if(kept.mail, [&](const store::Mail& letter) {
    return letter.session == exchange.session && letter.id <= exchange.read_through;
  });
  std::vector<store::Mail> letters;
  for (const store::Mail& letter : kept.mail) {
    const bool is_for_lead = letter.session == store::Mail::for_lead;
    if (is_for_lead ? exchange.as_lead : letter.session == exchange.session)
      letters.push_back(letter);
  }
  link.after_write();
  return letters;
}

std::uint64_t MemoryStore::begin_session(std::uint64_t predecessor) {
  data_.sessions.erase(predecessor);
  renewed_ = system::steady_now();
  data_.sessions[++data_.last_session] = {renewed_};
  data_.ring("fleet", 0);
  return standing_.session = data_.last_session;
}

std::optional<std::vector<std::string>> MemoryStore::renew(bool is_leaving, bool may_judge) {
  const auto own = standing().session;
  if (is_shared_) link.before();
  if (!data_.sessions.contains(own)) return std::nullopt;
  renewed_ = system::steady_now();
  const bool was_leaving = std::exchange(data_.sessions[own], {renewed_, is_leaving}).is_leaving;
  const auto ended = std::erase_if(data_.sessions, [&](const auto& other) {
    return may_judge && renewed_ - other.second.renewed > lease;
  });
  if (ended > 0 || was_leaving != is_leaving) data_.ring("fleet", 0);

  core::Roster roster{.newest = data_.last_session};
  for (const auto& [session, about] : data_.sessions) roster.live.push_back(session);
  std::vector<std::string> topics;
  if (roster != *standing_.roster) {
    standing_.roster = std::make_shared<core::Roster>(roster);
    topics.emplace_back(store::standing_topic);
  }
  for (auto& [name, kept] : data_.routes) {
    if (kept.is_abandoned && kept.owner == own) kept.owner.reset();
    if (!kept.team.empty() && kept.owner != own && !is_held(kept, own)) {
      topics.push_back(store::lead_topic(name));
    }
    const auto is_mine = [&, leads = kept.owner == own](const store::Mail& letter) {
      return letter.session == own || (leads && letter.session == store::Mail::for_lead);
    };
    if (std::any_of(kept.mail.begin(), kept.mail.end(), is_mine))
      topics.push_back(store::mail_topic(name));
  }
  return topics;
}

}  // namespace spillway::simulation
