#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <filesystem>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace dx {

using Path = std::filesystem::path;

/// The contents of a file, mapped if it is large. `what` names it in errors, such as "model".
std::shared_ptr<llvm::MemoryBuffer> readFile(const Path &path, std::string_view what);

/// Files that appear together and whole, or not at all. Missing folders are created.
class FileWriter {
public:
  FileWriter() = default;
  FileWriter(const FileWriter &) = delete;
  FileWriter &operator=(const FileWriter &) = delete;
  /// Removes whatever was not committed.
  ~FileWriter();

  /// Writes `contents` beside `path`, under a temporary name. Threads may do so at once.
  void add(const Path &path, std::string_view contents);
  /// Likewise for what `write` streams.
  void add(const Path &path, llvm::function_ref<void(llvm::raw_ostream &)> write);
  /// Gives every file its real name.
  void commit();

private:
  struct Pending {
    Path temporary;
    Path path;
  };
  std::mutex mutex_;
  std::vector<Pending> pending_;
};

/// A new folder that only this user can open, which goes with all that is in it.
class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  const Path &path() const { return path_; }
  /// Gives the path of the new file.
  Path write(const Path &name, std::string_view contents) const;

private:
  Path path_;
};

/// Writes one file, whole or not at all.
void writeFile(const Path &path, std::string_view contents);

/// A 128-bit hash in hexadecimal, to tell whether two files belong together.
std::string contentHash(std::string_view contents);

} // namespace dx
