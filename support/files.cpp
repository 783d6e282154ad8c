#include "support/files.h"

#include "support/error.h"
#include "support/interrupts.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Support/xxhash.h"

namespace dx {

std::shared_ptr<llvm::MemoryBuffer> readFile(const Path &path, std::string_view what) {
  auto buffer = llvm::MemoryBuffer::getFile(path.string(), /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    throw Error(std::format("cannot read the {} '{}'", what, path.string()),
                buffer.getError().message(), "check the path, which starts at the working folder");
  return std::move(*buffer);
}

static void checkWrite(std::error_code error, const Path &path) {
  if (error)
    throw Error(std::format("cannot write '{}'", path.string()), error.message(),
                "choose an output folder that can be written and has room");
}

FileWriter::~FileWriter() {
  std::error_code ignored;
  for (const Pending &file : pending_) {
    std::filesystem::remove(file.temporary, ignored);
    endUnfinished();
  }
}

void FileWriter::add(const Path &path, std::string_view contents) {
  add(path, [&](llvm::raw_ostream &stream) { stream << contents; });
}

void FileWriter::add(const Path &path, llvm::function_ref<void(llvm::raw_ostream &)> write) {
  checkInterrupt();
  Path folder = std::filesystem::absolute(path).parent_path();
  std::error_code error;
  // Found now, and not by commit(), when other files may already have their names.
  if (std::filesystem::is_directory(path, error))
    checkWrite(std::make_error_code(std::errc::is_a_directory), path);
  std::filesystem::create_directories(folder, error);
  checkWrite(error, path);

  llvm::SmallString<32> name;
  llvm::sys::fs::createUniquePath(".dx_com-%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
  Path temporary = folder / name.c_str();
  {
    std::scoped_lock lock(mutex_);
    beginUnfinished();
    pending_.push_back({temporary, path});
  }
  llvm::raw_fd_ostream stream(temporary.string(), error, llvm::sys::fs::CD_CreateNew);
  checkWrite(error, path);
  // A stream that dies with an error would end the process.
  auto forget = llvm::make_scope_exit([&] {
    stream.flush();
    stream.clear_error();
  });
  write(stream);
  stream.close();
  checkWrite(stream.error(), path);
}

void FileWriter::commit() {
  checkInterrupt();
  for (const Pending &file : pending_) {
    std::error_code error;
    std::filesystem::rename(file.temporary, file.path, error);
    checkWrite(error, file.path);
  }
  for (; !pending_.empty(); pending_.pop_back())
    endUnfinished();
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "dx_com-XXXXXX";
  if (!mkdtemp(name.data()))
    throw Error("cannot make a temporary folder", std::generic_category().message(errno),
                "set TMPDIR to a folder that can be written");
  path_ = name;
  beginUnfinished();
}

Path TemporaryFolder::write(const Path &name, std::string_view contents) const {
  writeFile(path_ / name, contents);
  return path_ / name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  endUnfinished();
}

void writeFile(const Path &path, std::string_view contents) {
  FileWriter writer;
  writer.add(path, contents);
  writer.commit();
}

std::string contentHash(std::string_view contents) {
  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(contents));
  return std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

} // namespace dx
