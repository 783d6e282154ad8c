// An entry is a seal, and then each part after its length.
#include "driver/cache.h"

#include "support/error.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/Path.h"

namespace dx {

namespace fs = std::filesystem;

static constexpr uint64_t kDefaultMegabytes = 2000;
static constexpr size_t kSealBytes = 32;

static std::string sealOf(std::string key, const Cache::Parts &parts) {
  for (std::string_view part : parts)
    key += contentHash(part);
  return contentHash(key);
}

Cache Cache::ofUser() {
  uint32_t megabytes = kDefaultMegabytes;
  llvm::StringRef size = std::getenv("DX_COM_CACHE_MB");
  if (!size.empty() && size.getAsInteger(10, megabytes))
    throw Error(std::format("DX_COM_CACHE_MB cannot be '{}'", size.str()), "",
                "set it to a number of megabytes, or to 0 for no cache");
  llvm::SmallString<64> caches;
  // An empty or relative XDG_CACHE_HOME would put entries in the working folder.
  if (!llvm::sys::path::cache_directory(caches) || !llvm::sys::path::is_absolute(caches))
    return {};
  return {Path(caches.c_str()) / "dx_com", megabytes * uint64_t{1'000'000}};
}

std::optional<Cache::Entry> Cache::find(const std::string &key) const {
  std::error_code ignored;
  if (!*this || !fs::exists(pathOf(key), ignored))
    return std::nullopt;
  Entry entry;
  try {
    entry.file = readFile(pathOf(key), "cache");
  } catch (const Error &) {
    return std::nullopt;
  }
  llvm::StringRef rest = entry.file->getBuffer().substr(kSealBytes);
  while (rest.size() >= sizeof(uint64_t)) {
    entry.parts.emplace_back(
        rest.substr(sizeof(uint64_t), llvm::support::endian::read64le(rest.data())));
    rest = rest.substr(sizeof(uint64_t) + entry.parts.back().size());
  }
  if (!entry.file->getBuffer().starts_with(sealOf(key, entry.parts)))
    return std::nullopt;
  fs::last_write_time(pathOf(key), fs::file_time_type::clock::now(), ignored);
  return entry;
}

void Cache::keep(const std::string &key, const Parts &parts) const {
  uint64_t bytes = kSealBytes;
  for (std::string_view part : parts)
    bytes += sizeof(uint64_t) + part.size();
  if (bytes > mostBytes_)
    return;
  try {
    fs::create_directories(folder_);
    // Entries hold models' weights.
    fs::permissions(folder_, fs::perms::owner_all);
    shrinkTo(mostBytes_ - bytes);
    FileWriter files;
    files.add(pathOf(key), [&](llvm::raw_ostream &stream) {
      stream << sealOf(key, parts);
      for (std::string_view part : parts) {
        llvm::support::endian::write<uint64_t>(stream, part.size(), llvm::endianness::little);
        stream << part;
      }
    });
    files.commit();
  } catch (const std::runtime_error &) {
    // A full disk or a read-only home only costs the next compilation its time.
    return;
  }
}

void Cache::shrinkTo(uint64_t bytes) const {
  std::vector<std::tuple<fs::file_time_type, uint64_t, Path>> entries;
  // Other processes may be removing the same files.
  std::error_code gone;
  for (const fs::directory_entry &file : fs::directory_iterator(folder_)) {
    // A killed process leaves its unfinished file.
    bool isOurs = file.path().extension() == ".entry" ||
                  file.path().filename().native().starts_with(".dx_com-");
    if (uint64_t size = file.file_size(gone); isOurs && !gone)
      entries.emplace_back(file.last_write_time(gone), size, file.path());
  }
  std::ranges::sort(entries, std::greater());
  uint64_t total = 0;
  for (const auto &[time, size, path] : entries)
    if (total += size; total > bytes)
      fs::remove(path, gone);
}

} // namespace dx
