#include "jobs/stored_pins.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>

#include "jobs/job_commands.hpp"
#include "system/fd.hpp"
#include "system/host.hpp"
#include "text/units.hpp"

namespace spillway::jobs {
namespace {

std::string part_name(const StoredPins& pins, const std::string& file, std::uint64_t part) {
  return fmt::format("pins/{}/{}/{}", pins.id, file, part);
}

/// Says which pins the folder holds.
std::filesystem::path label_of(const std::filesystem::path& folder) {
  return folder.parent_path() / ('@' + folder.filename().string());
}

}  // namespace

StoredPins store_pins(store::Store& store, const std::filesystem::path& folder, Time needed_until) {
  StoredPins pins{system::random_id()};
  std::vector<char> buffer;
  for (const auto& entry : std::filesystem::directory_iterator{folder}) {
    buffer.resize(4 * text::mib);
    auto& [name, parts] = pins.files.emplace_back(StoredPins::File{entry.path().filename()});
    const system::Fd file = system::open_file(entry.path(), O_RDONLY);
    for (std::string_view bytes;
         !(bytes = system::read_some(file.get(), buffer).value()).empty();) {
      store.put_documents(
          std::array{store::Document{part_name(pins, name, parts++), std::string{bytes},
                                     needed_until + std::chrono::hours{24}}},
          true);
    }
  }
  if (!pins.files.empty()) system::write_file(label_of(folder), std::to_string(pins.id));
  return pins;
}

void fetch_pins(store::Store& store, const StoredPins& pins, const std::filesystem::path& folder) {
  const auto label = label_of(folder);
  if (exists(label) && exists(folder) && system::read_file(label, 32) == std::to_string(pins.id)) {
    return;
  }
  forget_fetched(folder);
  remove_all(folder);
  system::make_folders(folder);
  for (const auto& [name, parts] : pins.files) {
    const system::Fd file = system::open_file(folder / name, O_WRONLY | O_CREAT);
    for (std::uint64_t part = 0; part < parts; ++part) {
      const std::string bytes = store.document(part_name(pins, name, part));
      if (bytes.empty()) throw RunFailed{"the stored copy of pin " + name + " is gone"};
      system::write_all(file.get(), bytes, folder / name);
    }
    system::sync_path(folder / name);
  }
  system::sync_path(folder);
  system::write_file(label, std::to_string(pins.id));
}

void discard_pins(store::Store& store, const StoredPins& pins) {
  std::vector<store::Document> expired;
  for (const auto& [name, parts] : pins.files) {
    for (std::uint64_t part = 0; part < parts; ++part) {
      expired.push_back({part_name(pins, name, part), {}, Time{}});
    }
  }
  if (!expired.empty()) store.put_documents(expired, false);
}

void forget_fetched(const std::filesystem::path& folder) {
  if (remove(label_of(folder))) system::sync_path(folder.parent_path());
}

}  // namespace spillway::jobs
