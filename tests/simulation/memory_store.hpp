#pragma once

#include "simulation/memory_data.hpp"
#include "simulation/world.hpp"

namespace spillway::simulation {

inline constexpr Duration lease = 6s, beat = 1s, lead_patience = 3s;
inline constexpr Duration lapse_after = lease * 2 / 3, fence_after = lease * 9 / 10;

/// One process's store. As a fleet it follows the rules of the PostgreSQL one, or of a data folder.
class MemoryStore final : public store::Store, public store::Fleet {
 public:
  MemoryStore(MemoryData& data, bool is_shared) : link{data}, is_shared_{is_shared} {}

  [[nodiscard]] const store::Patience& patience() const override { return patience_; }
  store::StreamLog& stream(const std::string& name) override;
  store::RouteStore& route(const std::string& name) override;
  std::map<std::string, core::Progress> routes() override;
  std::vector<std::string> routes_with_letters() override;
  std::vector<std::string> routes_with_parcels() override;
  std::string document(const std::string& name) override;
  bool put_documents(std::span<const store::Document> documents, bool sync,
                     const store::Document* guard) override;
  bool swap_document(const store::Document& document, const std::string& expected) override;
  store::Fleet& fleet() override { return *this; }
  void ring(const std::string& topic) override { data_.ring(topic, 0); }

  [[nodiscard]] bool is_shared() const override { return is_shared_; }
  store::Standing standing() override;
  std::unique_ptr<store::Ownership> try_to_lead(const std::string& route,
                                                const std::string& team) override;
  std::vector<store::Mail> exchange(const store::Exchange& exchange) override;

  /// Ends `predecessor`, and returns the new session.
  std::uint64_t begin_session(std::uint64_t predecessor);
  /// Returns the topics to ring, or nothing if the session has ended.
  std::optional<std::vector<std::string>> renew(bool is_leaving, bool may_judge);
  [[nodiscard]] Instant renewed() const { return renewed_; }

  // Nothing under test uses these.
  void add_notices(std::span<const Notice> /*notices*/) override {}
  std::vector<Notice> recent_notices(std::size_t /*limit*/) override { return {}; }
  void back_up(const std::filesystem::path& /*folder*/, const store::TakeIn& /*take_in*/) override {
  }
  store::Hold listen(store::Rung /*rung*/) override { return {}; }
  store::Hold join(const std::string& /*remark*/, store::Rung /*rung*/,
                   store::Tell /*tell*/) override {
    return {};
  }
  std::vector<store::Node> nodes() override { return {}; }
  void put_status(const std::string& /*body*/) override {}
  bool is_status_wanted() override { return false; }

  Link link;

 private:
  [[nodiscard]] bool is_held(const MemoryData::Route& route, std::uint64_t asker) const;

  MemoryData& data_ = link.data;
  const bool is_shared_;
  store::Patience patience_{250ms};
  std::map<std::string, std::unique_ptr<store::StreamLog>> streams_;
  std::map<std::string, std::unique_ptr<store::RouteStore>> routes_;
  store::Standing standing_{.roster = std::make_shared<core::Roster>(),
                            .store_epoch = Time{1'800'000'000s}};
  Instant renewed_;
};

}  // namespace spillway::simulation
