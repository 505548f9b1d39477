#include "jobs/run_inputs.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "system/host.hpp"
#include "text/units.hpp"

namespace spillway::jobs {
namespace {

std::string part_name(const StoredPins& pins, const std::string& file, std::uint64_t part) {
  return fmt::format("pins/{}/{}/{}", pins.id, file, part);
}

}  // namespace

CommandInputs::CommandInputs(const Setup& setup, JobCommands::Attend attend)
    : store_{setup.store},
      folder_{pins_folder(setup.topology, setup.job)},
      label_{folder_.parent_path() / ('@' + setup.job)},
      keeper_{setup.launcher, setup.stop},
      commands_{setup.topology, setup.job, keeper_, setup.log, setup.wakeup, std::move(attend)} {}

StoredPins CommandInputs::pin(Time needed_until) {
  remove_label();
  commands_.pin(folder_);
  StoredPins pins{system::random_id()};
  std::vector<char> buffer;
  for (const auto& entry : std::filesystem::directory_iterator{folder_}) {
    buffer.resize(4 * text::mib);
    auto& [name, parts] = pins.files.emplace_back(StoredPins::File{entry.path().filename()});
    const system::Fd file = system::open_file(entry.path(), O_RDONLY);
    for (std::string_view bytes;
         !(bytes = system::read_some(file.get(), buffer).value()).empty();) {
      const store::Document part{part_name(pins, name, parts++), std::string{bytes},
                                 needed_until + std::chrono::hours{24}};
      store_.put_documents({&part, 1}, true);
    }
  }
  if (!pins.files.empty()) system::write_file(label_, std::to_string(pins.id));
  return pins;
}

void CommandInputs::restore(const StoredPins& pins) {
  const auto id = std::to_string(pins.id);
  if (exists(label_) && exists(folder_) && system::read_file(label_, 32) == id) return;
  remove_label();
  remove_all(folder_);
  system::make_folders(folder_);
  for (const auto& [name, parts] : pins.files) {
    const system::Fd file = system::open_file(folder_ / name, O_WRONLY | O_CREAT);
    for (std::uint64_t part = 0; part < parts; ++part) {
      const std::string bytes = store_.document(part_name(pins, name, part));
      if (bytes.empty()) throw RunFailed{"the stored copy of pin " + name + " is gone"};
      system::write_all(file.get(), bytes, folder_ / name);
    }
    system::sync_path(folder_ / name);
  }
  system::sync_path(folder_);
  system::write_file(label_, id);
}

void CommandInputs::end_run(const std::optional<StoredPins>& pins) {
  keeper_.release();
  if (!pins || pins->files.empty()) return;
  std::vector<store::Document> expired;
  for (const auto& [name, parts] : pins->files) {
    for (std::uint64_t part = 0; part < parts; ++part) {
      expired.push_back({part_name(*pins, name, part), {}, Time{}});
    }
  }
  store_.put_documents(expired, false);
}

void CommandInputs::remove_label() {
  if (remove(label_)) system::sync_path(label_.parent_path());
}

}  // namespace spillway::jobs
