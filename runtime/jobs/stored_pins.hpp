#pragma once

#include <filesystem>

#include "jobs/job_state.hpp"

// Keeps a run's pins in the store, so that they last as long as the run, wherever it goes on.
namespace spillway::jobs {

/// The copy may be deleted some time after `needed_until`.
StoredPins store_pins(store::Store& store, const std::filesystem::path& folder, Time needed_until);

/// Makes the folder hold those pins, unless it does.
void fetch_pins(store::Store& store, const StoredPins& pins, const std::filesystem::path& folder);

void discard_pins(store::Store& store, const StoredPins& pins);

/// Must come before the folder is changed in any other way.
void forget_fetched(const std::filesystem::path& folder);

}  // namespace spillway::jobs
