#pragma once

#include "store/store.hpp"

namespace spillway::store::sqlite {

/// The one runtime that a data folder can have. A lock on a file stands in for a lease.
class LoneNode final : public Fleet {
 public:
  LoneNode(Store& store, std::filesystem::path folder, std::string name);

  Hold join(const std::string& remark, Rung rung, Tell tell) override;
  Standing standing() override { return standing_; }
  std::vector<Node> nodes() override;
  void put_status(const std::string& body) override;
  bool is_status_wanted() override;
  std::unique_ptr<Ownership> try_to_lead(const std::string& route,
                                         const std::string& team) override;

 private:
  Store& store_;
  std::filesystem::path folder_;
  std::string name_;
  Standing standing_;
};

}  // namespace spillway::store::sqlite
