#include "driver/detection_check.h"

#include "runtime/drawing.h"
#include "support/error.h"
#include "support/parallel.h"

#include <set>

namespace dx {

namespace fs = std::filesystem;

/// The score from which applications usually show a box.
static constexpr float kConfident = 0.25F;
/// Two boxes with this IoU are the same object.
static constexpr double kSameObject = 0.5;

static Path realPath(const Path &path) { return fs::weakly_canonical(fs::absolute(path)); }

DetectionCheck::DetectionCheck(const ValidateOptions &options, const proto::Program &program,
                               const SampleFiles &samples)
    : options_(options), program_(program), samples_(samples),
      decoder_(options.task, program.inputs().empty() ? proto::Port() : program.inputs(0),
               program.outputs(0)) {
  bool needsPhotos = !options.labels.empty() || !options.drawFolder.empty();
  for (int64_t sample = 0; needsPhotos && sample < samples.size(); ++sample)
    if (!samples.isImage(sample))
      throw Error(std::format("'{}' is not a photo", samples.name(sample)),
                  "an array does not say how it was resized, so its boxes have no place in a photo",
                  "give photos, or leave out --labels and --draw");
  if (!options.labels.empty())
    labels_ = readBoxLabels(options.labels, samples, decoder_.classes());
  if (!options.drawFolder.empty())
    checkDrawFolder();
}

const Path &DetectionCheck::photoOf(int64_t sample) const {
  return samples_.files()[samples_.fileOf(sample)].path;
}

void DetectionCheck::checkDrawFolder() const {
  Path folder = realPath(options_.drawFolder);
  std::string problem = std::format("cannot draw in '{}'", options_.drawFolder.string());
  if (fs::exists(folder) && !fs::is_directory(folder))
    throw Error(problem, "it is a file", "name a folder");
  if (*folder.lexically_relative(realPath(options_.input)).begin() != "..")
    throw Error(problem, "it is within --input, where drawings would be taken for photos",
                "choose a folder outside it");
}

DetectionCheck::Found DetectionCheck::find(int64_t sample, const Tensor &real,
                                           const Tensor &integer) const {
  decoder_.checkValues(real);
  Found found{decoder_.decode(real), decoder_.decode(integer)};
  if (!samples_.isImage(sample))
    return found;
  Tensor photo = readImage(photoOf(sample));
  ImageSize size{photo.size(1), photo.size(0)};
  PhotoPlacement placement = Preprocessing(program_.preprocessing()).place(size);
  for (Detection &detection : llvm::concat<Detection>(found.real, found.integer))
    detection.box = placement.inPhoto(detection.box);
  if (labels_)
    found.truth = concerning(samples_.name(sample), [&] {
      return labels_->photos[samples_.fileOf(sample)].inPixels(size);
    });
  return found;
}

void DetectionCheck::add(int64_t sample, Found found, double sqnrDb) {
  if (labels_) {
    realScore_.add(found.real, found.truth);
    integerScore_.add(found.integer, found.truth);
  }
  for (std::vector<Detection> *detections : {&found.real, &found.integer})
    std::erase_if(*detections, [](const Detection &it) { return it.score < kConfident; });
  BoxChanges changes = changesBetween(found.real, found.integer, kSameObject);
  boxes_.real += std::ssize(found.real);
  boxes_.integer += std::ssize(found.integer);
  boxes_.lost += std::ssize(changes.lost);
  boxes_.gained += std::ssize(changes.gained);
  if (!options_.drawFolder.empty())
    drawings_.push_back({sample, std::move(changes), sqnrDb, std::move(found)});
}

std::vector<Path> DetectionCheck::drawingPaths() const {
  std::set<Path> inputs = {realPath(options_.program), realPath(options_.model)};
  if (labels_)
    inputs.insert(realPath(options_.labels));
  for (const SampleFiles::File &file : samples_.files())
    inputs.insert(realPath(file.path));
  size_t digits = std::to_string(drawings_.size()).size();
  std::vector<Path> paths;
  for (const Drawing &drawing : drawings_) {
    paths.push_back(options_.drawFolder / std::format("{:0{}}_{}.jpg", paths.size() + 1, digits,
                                                      photoOf(drawing.sample).stem().string()));
    if (inputs.contains(realPath(paths.back())))
      throw Error(std::format("a drawing would overwrite '{}'", paths.back().string()),
                  "that file is an input", "choose another folder for --draw");
  }
  return paths;
}

void DetectionCheck::draw(ValidateResult &result) {
  std::ranges::stable_sort(drawings_, {}, [](const Drawing &it) {
    return std::pair(-std::ssize(it.changes.lost) - std::ssize(it.changes.gained), it.sqnrDb);
  });
  result.drawings = drawingPaths();
  FileWriter files;
  parallelForOrdered(
      std::ssize(drawings_),
      [&](int64_t rank, int) {
        const Drawing &drawing = drawings_[rank];
        files.add(result.drawings[rank],
                  drawDetections(readImage(photoOf(drawing.sample)), drawing.found.real,
                                 drawing.found.integer, drawing.changes));
      },
      [&](int64_t rank, int) {
        if (options_.progress)
          options_.progress("Drawing", rank + 1, std::ssize(drawings_));
      });
  files.commit();
  if (std::distance(fs::directory_iterator(options_.drawFolder), {}) > std::ssize(drawings_))
    result.notes.push_back(std::format("'{}' also holds files that this run did not draw",
                                       options_.drawFolder.string()));
}

void DetectionCheck::finish(ValidateResult &result) {
  result.boxes = boxes_;
  if (labels_) {
    result.score = {ValidateResult::Score::MeanAveragePrecision, realScore_.percent(),
                    integerScore_.percent()};
    llvm::append_range(result.notes, labels_->notes);
  }
  if (!options_.drawFolder.empty())
    draw(result);
}

} // namespace dx
