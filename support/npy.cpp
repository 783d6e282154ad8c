#include "support/npy.h"

#include "support/error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"

#include <Eigen/Core>
#include <unistd.h>
#include <zip.h>

#include <bit>

namespace dx {

static constexpr llvm::StringLiteral kMagic = "\x93NUMPY";
static constexpr const char *kSaveAgain = "save it again with numpy.save or numpy.savez";

static Error damaged(const std::string &cause) {
  return Error("not a readable NumPy array", cause, kSaveAgain);
}

/// Up to `count` bytes of a file. Threads may share the file.
static size_t readAt(std::FILE *file, int64_t offset, void *buffer, size_t count) {
  size_t done = 0;
  for (ssize_t got = 1; done < count && got > 0; done += std::max<ssize_t>(got, 0))
    got = pread(fileno(file), static_cast<char *>(buffer) + done, count - done,
                offset + static_cast<int64_t>(done));
  return done;
}

/// The text of a file's header, and where its elements start.
static std::pair<std::string, int64_t> readHeader(std::FILE *file) {
  std::string head(4096, '\0');
  head.resize(readAt(file, 0, head.data(), head.size()));
  if (head.size() < 12 || !head.starts_with(kMagic))
    throw damaged("it does not start as a .npy file does");
  bool longHeader = head[6] > 1;
  int64_t start = longHeader ? 12 : 10;
  int64_t length = longHeader ? llvm::support::endian::read32le(&head[8])
                              : llvm::support::endian::read16le(&head[8]);
  return {head.substr(start, length), start + length};
}

static llvm::StringRef headerField(llvm::StringRef header, const char *pattern) {
  llvm::SmallVector<llvm::StringRef, 2> groups;
  if (!llvm::Regex(pattern).match(header, &groups))
    throw damaged("its header is cut short or does not describe a plain array");
  return groups[1];
}

static Dims parseShape(llvm::StringRef text) {
  Dims shape;
  for (llvm::StringRef size : llvm::split(text, ','))
    if (!size.trim().empty() && size.trim().getAsInteger(10, shape.emplace_back()))
      throw damaged("its shape is not a list of sizes");
  return shape;
}

NpyArray::NpyArray(std::shared_ptr<std::FILE> file) : file_(std::move(file)) {
  std::string header;
  std::tie(header, dataOffset_) = readHeader(file_.get());
  llvm::StringRef type = headerField(header, "'descr': *'([^']*)'");
  if (!llvm::Regex("^[<>|=](b1|[iu][1248]|f[248])$").match(type))
    throw Error("the array does not hold numbers", std::format("its type is '{}'", type.str()),
                "save an array of booleans, integers or floats");
  bigEndian_ = type[0] == '>';
  kind_ = type[1];
  int64_t width = type[2] - '0';
  shape_ = parseShape(headerField(header, R"('shape': *\(([0-9, ]*)\))"));

  std::optional<int64_t> bytes = width;
  for (int64_t size : shape_)
    bytes = bytes ? llvm::checkedMul(*bytes, size) : std::nullopt;
  int64_t available = lseek(fileno(file_.get()), 0, SEEK_END) - dataOffset_;
  if (!bytes || available < *bytes)
    throw damaged(std::format("the file is cut short: {} bytes cannot hold {} values", available,
                              shapeText(shape_)));

  constexpr std::array words = {DType::I8, DType::I16, DType::I32, DType::I64};
  word_ = words.at(std::countr_zero<uint64_t>(width));
  if (headerField(header, "'fortran_order': *(True|False)") == "True") {
    Dims backwards(llvm::reverse(identityOrder(shape_.size())));
    scattered_ = readWords(0, permuted(shape_, backwards)).transpose(backwards);
  }
}

Tensor NpyArray::readWords(int64_t offset, DimsRef shape) const {
  Tensor words(word_, shape);
  size_t bytes = words.bytes().size();
  if (readAt(file_.get(), dataOffset_ + offset * bytesOf(word_), words.data(), bytes) != bytes)
    throw damaged("the file changed while it was read");
  return words;
}

Tensor NpyArray::read() const {
  return convert(scattered_ ? scattered_.clone() : readWords(0, shape_));
}

Tensor NpyArray::readRows(int64_t first, int64_t count) const {
  if (scattered_)
    return convert(scattered_.slice(0, first, count).clone());
  Dims shape = shape_;
  shape[0] = count;
  return convert(readWords(first * product(DimsRef(shape).drop_front()), shape));
}

template <class From, class To>
static Tensor reinterpret(const Tensor &words) {
  Tensor result(dtypeOf<To>(), words.shape());
  llvm::transform(words.values<From>(), result.data<To>(),
                  [](From value) { return static_cast<To>(value); });
  return result;
}

Tensor NpyArray::convert(const Tensor &words) const {
  int64_t width = bytesOf(word_);
  for (int64_t i = 0; bigEndian_ && i < words.size(); ++i)
    std::reverse(words.data() + i * width, words.data() + (i + 1) * width);
  if (kind_ == 'f')
    return width == 2   ? reinterpret<Eigen::half, float>(words)
           : width == 4 ? reinterpret<float, float>(words)
                        : reinterpret<double, float>(words);
  if (kind_ == 'b')
    return words.cast(DType::Bool);
  if (kind_ == 'i' || width == 8)
    return words;
  return width == 1   ? reinterpret<uint8_t, uint8_t>(words)
         : width == 2 ? reinterpret<uint16_t, int32_t>(words)
                      : reinterpret<uint32_t, int64_t>(words);
}

static std::shared_ptr<std::FILE> own(std::FILE *file) {
  if (!file)
    throw Error("cannot read the array", std::generic_category().message(errno),
                "check the path, which starts at the working folder");
  return {file, [](std::FILE *open) { static_cast<void>(std::fclose(open)); }};
}

NpyArray readNpy(const Path &path) {
  return concerning(path.string(), [&] { return NpyArray(own(std::fopen(path.c_str(), "rb"))); });
}

/// Unpacks a member into a temporary file, which also tests its checksum.
static NpyArray readMember(zip_t *archive, const zip_stat_t &member) {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> packed(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  std::shared_ptr<std::FILE> file = own(std::tmpfile());
  std::vector<char> buffer(1 << 16);
  int64_t count = -1;
  while (packed && (count = zip_fread(packed.get(), buffer.data(), buffer.size())) > 0)
    if (std::fwrite(buffer.data(), count, 1, file.get()) != 1 || std::fflush(file.get()) != 0)
      throw Error("cannot unpack the archive", "the temporary folder is full", "make room in it");
  if (count < 0)
    throw damaged(std::format("its member '{}' is damaged", member.name));
  return concerning(member.name, [&] { return NpyArray(file); });
}

std::vector<std::pair<std::string, NpyArray>> readNpz(const Path &path,
                                                      llvm::ArrayRef<std::string> wanted) {
  return concerning(path.string(), [&] {
    std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
        zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
    if (!archive)
      throw damaged("it is not a zip archive, or it is cut short");
    bool picks = !wanted.empty() && llvm::all_of(wanted, [&](const std::string &name) {
      return zip_name_locate(archive.get(), (name + ".npy").c_str(), 0) >= 0;
    });
    std::vector<std::pair<std::string, NpyArray>> arrays;
    for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
      zip_stat_t member;
      if (zip_stat_index(archive.get(), i, 0, &member) != 0)
        throw damaged(zip_strerror(archive.get()));
      llvm::StringRef name = member.name;
      name.consume_back(".npy");
      if (!picks || llvm::is_contained(wanted, name))
        arrays.emplace_back(name, readMember(archive.get(), member));
    }
    return arrays;
  });
}

std::string encodeNpy(const Tensor &tensor) {
  constexpr std::array types = {"|u1", "|i1", "<i2", "<i4", "<i8", "<f4", "|b1"};
  std::string shape;
  for (int64_t size : tensor.shape())
    shape += std::format("{},", size);
  std::string header = std::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}",
                                   types.at(static_cast<size_t>(tensor.type())), shape);
  constexpr int64_t prefix = 10;
  header.resize(roundUp(prefix + std::ssize(header) + 1, 64) - prefix, ' ');
  header.back() = '\n';
  std::string file = kMagic.str() + '\1' + '\0' + static_cast<char>(header.size() % 256) +
                     static_cast<char>(header.size() / 256) + header;
  return file.append(tensor.dense().bytes());
}

std::string encodeNpz(llvm::ArrayRef<NamedTensor> tensors) {
  auto check = [](bool succeeded) {
    if (!succeeded)
      throw Error("cannot build a .npz archive in memory");
  };
  zip_source_t *memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_t *archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  check(archive != nullptr);
  zip_source_keep(memory);
  auto release = llvm::make_scope_exit([&] { zip_source_free(memory); });

  std::vector<std::string> members;
  members.reserve(tensors.size());
  for (const auto &[name, tensor] : tensors) {
    const std::string &member = members.emplace_back(encodeNpy(tensor));
    int64_t index =
        zip_file_add(archive, (name + ".npy").c_str(),
                     zip_source_buffer(archive, member.data(), member.size(), 0), ZIP_FL_ENC_UTF_8);
    // A fixed date, 1980-01-01, makes equal results equal files.
    check(index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(archive, index, 0, 0x21, 0) == 0);
  }
  zip_stat_t written;
  check(zip_close(archive) == 0 && zip_source_stat(memory, &written) == 0 &&
        zip_source_open(memory) == 0);
  std::string file(written.size, '\0');
  check(zip_source_read(memory, file.data(), file.size()) == std::ssize(file));
  return file;
}

} // namespace dx
