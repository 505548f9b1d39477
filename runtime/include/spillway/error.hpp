#pragma once

#include <stdexcept>

namespace spillway {

/// The base of every exception that Spillway throws. `what()` names the cause and the place.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller named something that does not exist, or asked for something impossible.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The topology is invalid. `what()` has one line for each problem.
class TopologyError : public UsageError {
 public:
  using UsageError::UsageError;
};

/// An event does not fit its stream. Nothing of that `publish` call was stored.
class InvalidEvent : public Error {
 public:
  using Error::Error;
};

/// The store could not do the work: it is locked, full or damaged.
class StoreError : public Error {
 public:
  using Error::Error;
};

/// A wait for one of the store's locks ran out or was stopped. Nothing was written.
class StoreBusy : public StoreError {
 public:
  using StoreError::StoreError;
};

}  // namespace spillway
