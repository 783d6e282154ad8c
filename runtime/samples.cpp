#include "runtime/samples.h"

#include "support/error.h"
#include "support/parallel.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <random>

namespace dx {
namespace {

namespace fs = std::filesystem;

std::string extensionOf(const Path &path) {
  return llvm::StringRef(path.extension().native()).ltrim('.').lower();
}

bool isArray(const Path &path) { return extensionOf(path) == "npy" || extensionOf(path) == "npz"; }

std::vector<std::string> wantedExtensions(const std::vector<std::string> &given) {
  if (given.empty())
    return {"npy", "npz",  "jpg",  "jpeg", "jpe", "jfif", "png", "bmp",
            "tif", "tiff", "webp", "avif", "jxl", "pgm",  "ppm"};
  std::vector<std::string> extensions = given;
  for (std::string &extension : extensions)
    extension = llvm::StringRef(extension).ltrim("*.").lower();
  return extensions;
}

/// `above` holds the folders that led here, to which a link may lead back.
void searchFolder(const Path &folder, const SampleFiles::Options &options, std::vector<Path> above,
                  std::vector<Path> &paths) {
  Path real = fs::canonical(folder);
  std::error_code missing;
  if (llvm::is_contained(above, real) ||
      (!above.empty() && fs::equivalent(real, options.excluded, missing)))
    return;
  above.push_back(real);
  std::vector<std::string> extensions = wantedExtensions(options.extensions);
  for (const fs::directory_entry &entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().native().starts_with('.'))
      continue;
    if (entry.is_directory(missing))
      searchFolder(entry, options, above, paths);
    else if (llvm::is_contained(extensions, extensionOf(entry)))
      paths.push_back(entry);
  }
}

std::vector<Path> findFiles(const SampleFiles::Options &options) {
  std::error_code missing;
  if (!fs::exists(options.path, missing))
    throw Error(std::format("cannot find the samples '{}'", options.path.string()),
                "there is no such file or folder",
                "check the path, which starts at the working folder");
  if (!fs::is_directory(options.path))
    return {options.path};
  std::vector<Path> paths;
  try {
    searchFolder(options.path, options, {}, paths);
  } catch (const fs::filesystem_error &error) {
    throw Error(std::format("cannot search '{}'", error.path1().string()), error.code().message(),
                "make it readable, or move it out of the samples");
  }
  if (paths.empty())
    throw Error(std::format("there are no samples in '{}'", options.path.string()),
                std::format("no file in it ends in {}",
                            llvm::join(wantedExtensions(options.extensions), ", ")),
                "put images or arrays there, or correct the path or file_extensions");
  std::ranges::sort(paths);
  return paths;
}

Dims withoutLeadingOnes(DimsRef shape) {
  return Dims(shape.drop_while([](int64_t size) { return size == 1; }));
}

/// Whether `shape` is the input's, give or take axes of size 1 in front.
bool isOneSample(DimsRef shape, const proto::Port &input) {
  return withoutLeadingOnes(shape) == withoutLeadingOnes(portShape(input));
}

int64_t samplesIn(DimsRef shape, const proto::Port &input) {
  if (isOneSample(shape, input))
    return 1;
  if (!shape.empty() && shape[0] > 0 && isOneSample(shape.drop_front(), input))
    return shape[0];
  throw Error(std::format("the array has the wrong shape for input '{}'", input.name()),
              std::format("it is {}, and the model takes {}", shapeText(shape),
                          shapeText(portShape(input))),
              "save it in the model's shape; its first axis may count several samples");
}

/// In an array for each input.
template <class Array>
int64_t samplesInAll(const std::vector<Array> &arrays, const Ports &inputs) {
  int64_t count = arrays.empty() ? 1 : samplesIn(arrays[0].shape(), inputs[0]);
  for (auto [array, input] : llvm::zip(arrays, inputs))
    if (int64_t own = samplesIn(array.shape(), input); own != count)
      throw Error(
          "its arrays hold different numbers of samples",
          std::format("'{}' has {} and '{}' has {}", inputs[0].name(), count, input.name(), own),
          "give every input the same number");
  return count;
}

/// Infinities are let through, since attention masks hold them.
void checkNumbers(const Tensor &tensor, const proto::Port &input) {
  // Counting is vectorised, and stopping at the first is not.
  if (tensor.type() == DType::F32 &&
      llvm::count_if(tensor.values<float>(), [](float x) { return std::isnan(x); }) > 0)
    throw Error(std::format("input '{}' is not all numbers", input.name()), "it holds a NaN",
                "correct or remove the sample");
}

} // namespace

Tensor imageAsInput(Tensor image, const std::optional<Preprocessing> &steps, const Ports &inputs) {
  if (!steps)
    throw Error("images need preprocessing, and none was given",
                "a model gives wrong answers on wrongly scaled pixels, in float and in int8 alike",
                "compile with --preprocess imagenet, yolo or yolox, or with a config that has "
                "'preprocessings'; or give .npy arrays");
  if (inputs.size() != 1)
    throw Error("one image cannot feed several inputs", "",
                "give .npz files with an array named for each input");
  image = steps->run(std::move(image));
  // A grey image is taken with or without an axis for its one channel.
  auto plain = [](Dims shape) {
    if (!shape.empty() && shape.back() == 1)
      shape.pop_back();
    return withoutLeadingOnes(shape);
  };
  if (plain(image.shape()) != plain(portShape(inputs[0])))
    throw Error(std::format("the image has the wrong shape for input '{}'", inputs[0].name()),
                std::format("preprocessing gives {}, and the model takes {}",
                            shapeText(image.shape()), shapeText(portShape(inputs[0]))),
                "correct the config's resize, centercrop and transpose steps");
  return image.reshape(portShape(inputs[0]));
}

SampleFiles::SampleFiles(const Options &options, Ports inputs) : inputs_(std::move(inputs)) {
  if (!options.preprocessing.empty())
    preprocessing_.emplace(options.preprocessing);
  for (const Path &path : findFiles(options)) {
    int64_t count = isArray(path) ? countSamples(path) : 1;
    Path relative = path == options.path ? path.filename() : path.lexically_relative(options.path);
    files_.push_back({path, relative, size_, count});
    size_ += count;
  }
  // Not the first ones, which in a folder for each class would all be of one class.
  size_ = std::min(size_, options.limit);
}

bool SampleFiles::areNamedFor(const Options &options, const Ports &inputs) {
  Path first = findFiles(options).front();
  if (extensionOf(first) != "npz")
    return false;
  auto members = readNpz(first);
  return llvm::all_of(inputs, [&](const proto::Port &input) {
    return llvm::is_contained(llvm::make_first_range(members), input.name());
  });
}

bool SampleFiles::includeArrays(const Options &options) {
  std::error_code missing;
  return fs::exists(options.path, missing) && llvm::any_of(findFiles(options), isArray);
}

std::vector<Path> SampleFiles::needed(const Options &options) {
  // How many samples an array holds depends on the model.
  if (includeArrays(options))
    return findFiles(options);
  SampleFiles images(options, {});
  std::vector<Path> paths;
  for (int64_t index : llvm::seq(images.size()))
    paths.push_back(images.files_[images.fileOf(index)].path);
  return paths;
}

int64_t SampleFiles::positionOf(int64_t index) const {
  return index * (files_.back().first + files_.back().count) / size_;
}

SampleFiles::Arrays SampleFiles::open(const Path &path) const {
  std::vector<std::string> wanted;
  for (const proto::Port &input : inputs_)
    wanted.push_back(input.name());
  std::string fix =
      "save a .npz file with an array named for each input: " + llvm::join(wanted, ", ");
  if (extensionOf(path) == "npy") {
    if (inputs_.size() != 1)
      throw Error(path.string() + ": one array cannot feed several inputs", "", fix);
    return {readNpy(path)};
  }
  auto members = readNpz(path, wanted);
  if (members.size() == 1 && inputs_.size() == 1)
    return {members[0].second};
  Arrays arrays;
  for (const proto::Port &input : inputs_) {
    auto member = llvm::find_if(members, [&](auto &entry) { return entry.first == input.name(); });
    if (member == members.end())
      throw Error(std::format("{}: there is no array for input '{}'", path.string(), input.name()),
                  "it holds " + llvm::join(llvm::make_first_range(members), ", "), fix);
    arrays.push_back(member->second);
  }
  return arrays;
}

int64_t SampleFiles::countSamples(const Path &path) const {
  auto arrays = std::make_shared<Arrays>(open(path));
  int64_t count = concerning(path.string(), [&] { return samplesInAll(*arrays, inputs_); });
  // Opening an archive unpacks it, and this one is the first to be read.
  if (count > 1 && open_.empty())
    open_[files_.size()] = arrays;
  return count;
}

std::shared_ptr<const SampleFiles::Arrays> SampleFiles::openShared(size_t file) const {
  if (files_[file].count == 1)
    return std::make_shared<Arrays>(open(files_[file].path));
  std::scoped_lock lock(mutex_);
  if (!open_.contains(file)) {
    std::erase_if(open_, [&](const auto &entry) { return entry.first + 1 != file; });
    open_[file] = std::make_shared<Arrays>(open(files_[file].path));
  }
  return open_[file];
}

size_t SampleFiles::fileOf(int64_t index) const {
  return std::ranges::upper_bound(files_, positionOf(index), {}, &File::first) - files_.begin() - 1;
}

bool SampleFiles::isImage(int64_t index) const { return !isArray(files_[fileOf(index)].path); }

std::string SampleFiles::name(int64_t index) const {
  const File &file = files_[fileOf(index)];
  return file.count == 1
             ? file.path.string()
             : std::format("{}[{}]", file.path.string(), positionOf(index) - file.first);
}

std::vector<Tensor> SampleFiles::load(int64_t index) const {
  const File &file = files_[fileOf(index)];
  if (isImage(index))
    return {concerning(
        name(index), [&] { return imageAsInput(readImage(file.path), preprocessing_, inputs_); })};
  std::shared_ptr<const Arrays> arrays = openShared(fileOf(index));
  std::vector<Tensor> tensors;
  concerning(name(index), [&] {
    for (auto [array, input] : llvm::zip(*arrays, inputs_)) {
      bool whole = isOneSample(array.shape(), input);
      Tensor tensor = whole ? array.read() : array.readRows(positionOf(index) - file.first, 1);
      checkNumbers(tensor, input);
      tensors.push_back(tensor.reshape(portShape(input)));
    }
  });
  return tensors;
}

std::string SampleFiles::hash() const {
  std::vector<std::string> hashes(size_);
  parallelFor(size_, [&](int64_t index, int) {
    if (isImage(index))
      hashes[index] = contentHash(readFile(files_[fileOf(index)].path, "image")->getBuffer());
    else
      for (const Tensor &tensor : load(index))
        hashes[index] += std::string(nameOf(tensor.type())) + contentHash(tensor.dense().bytes());
  });
  return contentHash(llvm::join(hashes, ","));
}

SampleArrays::SampleArrays(llvm::ArrayRef<NamedTensor> arrays, const Ports &inputs)
    : inputs_(inputs) {
  auto names = llvm::map_range(inputs, [](const proto::Port &input) { return input.name(); });
  auto fix = [&] { return "give an array for each input: " + llvm::join(names, ", "); };
  for (const NamedTensor &array : arrays)
    if (!llvm::is_contained(names, array.name))
      throw Error(std::format("the program has no input '{}'", array.name), "", fix());
  for (const std::string &name : names) {
    const auto *array = std::ranges::find(arrays, name, &NamedTensor::name);
    if (array == arrays.end())
      throw Error(std::format("there is no array for input '{}'", name), "", fix());
    arrays_.push_back(array->tensor);
  }
  size_ = samplesInAll(arrays_, inputs);
}

std::vector<Tensor> SampleArrays::load(int64_t index) const {
  std::vector<Tensor> tensors;
  for (auto [array, input] : llvm::zip(arrays_, inputs_)) {
    tensors.push_back(
        (size_ == 1 ? array : array.slice(0, index, 1)).dense().reshape(portShape(input)));
    concerning(name(index), [&] { checkNumbers(tensors.back(), input); });
  }
  return tensors;
}

std::vector<Tensor> RandomSamples::load(int64_t index) const {
  std::mt19937 random(index);
  std::normal_distribution<float> normal;
  std::vector<Tensor> tensors;
  // Zeros and ones are valid as flags, as masks and as indices.
  for (const proto::Port &input : inputs_)
    for (float &value : tensors.emplace_back(DType::F32, portShape(input)).values<float>())
      value = typeOf(input) == DType::F32 ? normal(random) : static_cast<float>(random() % 2);
  return tensors;
}

} // namespace dx
