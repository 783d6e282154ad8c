#pragma once

#include "support/files.h"

#include <optional>

namespace dx {

/// Entries on disk, which processes share. It never fails: an entry that cannot be read whole is
/// a miss, and one that cannot be written is not kept.
class Cache {
public:
  using Parts = std::vector<std::string_view>;

  struct Entry {
    /// Holds the parts' bytes.
    std::shared_ptr<llvm::MemoryBuffer> file;
    Parts parts;
  };

  /// One that keeps nothing.
  Cache() = default;
  Cache(Path folder, uint64_t mostBytes) : folder_(std::move(folder)), mostBytes_(mostBytes) {}
  /// In the user's folder for caches, with the size that DX_COM_CACHE_MB gives.
  static Cache ofUser();

  explicit operator bool() const { return mostBytes_ > 0; }

  std::optional<Entry> find(const std::string &key) const;
  /// Makes room by removing the entries that were used longest ago.
  void keep(const std::string &key, const Parts &parts) const;

private:
  Path pathOf(const std::string &key) const { return folder_ / (contentHash(key) + ".entry"); }
  void shrinkTo(uint64_t bytes) const;

  Path folder_;
  uint64_t mostBytes_ = 0;
};

} // namespace dx
