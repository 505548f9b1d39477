#pragma once

#include "spillway/error.hpp"
#include "spillway/time.hpp"

namespace spillway::store {

/// The data was written by a later version of Spillway, and is left untouched.
class NewerFormat : public StoreError {
 public:
  using StoreError::StoreError;
};

/// Stored data is missing, or is not as it was written.
class Damaged : public StoreError {
 public:
  using StoreError::StoreError;
};

/// The database server cannot be reached. Nothing was written.
class Unreachable : public StoreBusy {
 public:
  using StoreBusy::StoreBusy;
};

/// The server or the disk did not confirm a write, which may or may not have happened.
class Unanswered : public StoreError {
 public:
  using StoreError::StoreError;
};

/// That, because the connection to the server was lost.
class LostAnswer : public Unanswered {
 public:
  using Unanswered::Unanswered;
};

inline bool may_have_written(const std::exception& error) {
  return dynamic_cast<const Unanswered*>(&error) != nullptr;
}

/// What one who waits out an error makes of it.
struct Setback {
  const char* notice_kind;
  Duration wait;  ///< Before the next try.
  bool is_server_away = false;
};

inline Setback setback_of(const Error& error) {
  using std::chrono::milliseconds;
  if (dynamic_cast<const Unreachable*>(&error) != nullptr ||
      dynamic_cast<const LostAnswer*>(&error) != nullptr) {
    return {"store_unreachable", milliseconds{100}, true};
  }
  if (dynamic_cast<const StoreBusy*>(&error) != nullptr) return {"store_locked", milliseconds{10}};
  return {"store_error", milliseconds{500}};
}

}  // namespace spillway::store
