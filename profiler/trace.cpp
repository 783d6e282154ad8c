#include "profiler/trace.h"

#include "profiler/json.h"
#include "targets/cost.h"

#include "llvm/ADT/MapVector.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <format>

namespace dx {
namespace {

namespace io = google::protobuf::io;

/// A thread of a process. No two threads have one number, as some viewers demand.
struct Track {
  int process;
  int thread;
};

constexpr int kModel = 1;
constexpr Track kCriticalPath = {kModel, 100};
/// The model's other threads have the numbers in between.
constexpr int kFirstEngine = 1000000;

/// A name as a JSON string.
std::string jsonString(std::string_view name) { return textOf(name); }

class TraceWriter {
public:
  TraceWriter(io::ZeroCopyOutputStream &stream, const Profile &profile, const TraceOptions &options)
      : stream_(&stream), profile_(profile), run_(profile.run), options_(options),
        keptLayers_(profile.layers.size(), options.nodes.empty()) {
    for (size_t layer : profile.layersMatching(options.nodes))
      keptLayers_[layer] = true;
    for (const LayerProfile &layer : profile.layers)
      names_.push_back(jsonString(layer.name));
  }

  void write(const Counters &counters) {
    stream_.WriteString(
        std::format(R"({{"otherData":{},"traceEvents":[)", textOf(jsonOf(profile_.performance))));
    nameTracks();
    addCriticalPath();
    addRegions();
    addCommands();
    addNodes();
    addSemaphores();
    addCounters(counters);
    stream_.WriteString("\n]}\n");
  }

private:
  /// Slices on one thread must not overlap, so spans that do are dealt out to several.
  struct Lanes {
    const char *name;
    std::vector<std::pair<Track, int64_t>> ends;
  };

  template <class... Fields>
  void add(char phase, Track track, std::format_string<Fields...> format, Fields &&...fields) {
    line_ = std::exchange(first_, false) ? "\n" : ",\n";
    std::format_to(std::back_inserter(line_), R"({{"ph":"{}","pid":{},"tid":{},)", phase,
                   track.process, track.thread);
    std::format_to(std::back_inserter(line_), format, std::forward<Fields>(fields)...);
    stream_.WriteString(line_ += '}');
  }

  int64_t nanoseconds(int64_t cycle) const {
    int64_t megahertz = run_.target().clock_mhz();
    return (1000 * cycle + megahertz / 2) / megahertz;
  }
  static std::string microseconds(int64_t nanoseconds) {
    return std::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
  }
  std::string timeOf(int64_t cycle) const { return microseconds(nanoseconds(cycle)); }

  /// Both ends are rounded, so slices that touch in cycles touch in time.
  void addSlice(Track track, std::string_view category, std::string_view name, int64_t begin,
                int64_t end, std::string_view arguments) {
    add('X', track, R"("cat":"{}","name":{},"ts":{},"dur":{},"args":{{"cycles":{}{}}})", category,
        name, timeOf(begin), microseconds(nanoseconds(end) - nanoseconds(begin)), end - begin,
        arguments);
  }

  /// From the slice that starts at `cycle` to a command. Both must have been written.
  void addArrow(std::string_view kind, Track from, int64_t cycle, size_t to) {
    add('s', from, R"("cat":"{0}","name":"{0}","id":{1},"ts":{2})", kind, ++arrows_, timeOf(cycle));
    add('f', trackOf(to), R"("cat":"{0}","name":"{0}","id":{1},"ts":{2},"bp":"e")", kind, arrows_,
        timeOf(run_.events[to].begin));
  }

  void name(std::string_view kind, Track track, std::string_view text) {
    add('M', track, R"("name":"{}_name","args":{{"name":"{}"}})", kind, text);
    add('M', track, R"("name":"{}_sort_index","args":{{"sort_index":{}}})", kind, track.thread);
  }

  static Track trackOf(int core, Engine engine) {
    return {kModel + 1 + core, kFirstEngine + core * kEngines + static_cast<int>(engine)};
  }
  Track trackOf(size_t index) const {
    return trackOf(run_.command(index).core, run_.command(index).engine);
  }

  /// For spans that come by their starts.
  Track trackFor(Lanes &lanes, int64_t begin, int64_t end) {
    for (auto &[track, busy] : lanes.ends) {
      if (busy <= begin) {
        busy = end;
        return track;
      }
    }
    Track track = lanes.ends.emplace_back(Track{kModel, ++lastThread_}, end).first;
    name("thread", track, lanes.name);
    return track;
  }

  bool keeps(size_t index) const {
    return keptLayers_[run_.events[index].layer] &&
           (options_.engines.empty() ||
            llvm::is_contained(options_.engines, run_.command(index).engine));
  }
  auto keptCommands() const {
    return llvm::make_filter_range(run_.timing.order,
                                   [this](size_t index) { return keeps(index); });
  }

  void nameTracks() {
    name("process", kCriticalPath, "model");
    name("thread", kCriticalPath, "critical path");
    for (int core = 0; core < run_.target().cores(); ++core) {
      name("process", trackOf(core, Engine::Load), std::format("core {}", core));
      for (Engine engine : {Engine::Load, Engine::Store, Engine::Matrix, Engine::Vector})
        name("thread", trackOf(core, engine), nameOf(engine));
    }
  }

  void addCriticalPath() {
    for (const Charge &charge : profile_.path) {
      size_t layer = run_.events[charge.index].layer;
      if (keeps(charge.index))
        addSlice(kCriticalPath, charge.wait ? "wait" : "critical",
                 charge.wait ? jsonString(nameOf(*charge.wait)) : names_[layer], charge.begin,
                 charge.end, std::format(R"(,"layer":{})", layer));
    }
  }

  void addRegions() {
    std::vector<Region> regions = profile_.regions;
    std::ranges::stable_sort(regions, {}, &Region::start);
    Lanes lanes{"regions"};
    for (const Region &region : regions)
      addSlice(trackFor(lanes, region.start, region.end), "region", jsonString(region.name),
               region.start, region.end, std::format(R"(,"critical_cycles":{})", region.cycles));
  }

  /// A kernel's line of Python.
  std::string sourceArgument(uint32_t layer) const {
    const auto &layers = run_.program.layers();
    if (std::cmp_greater_equal(layer, layers.size()) ||
        layers[static_cast<int>(layer)].source().empty())
      return "";
    return R"(,"source":)" + jsonString(layers[static_cast<int>(layer)].source());
  }

  void addCommands() {
    for (size_t index : keptCommands()) {
      const Event &event = run_.events[index];
      const Instruction &instruction = run_.instructions[index];
      addSlice(trackOf(index), "command", names_[event.layer], event.begin, event.end,
               std::format(
                   R"(,"layer":{},"op":"{}","position":{},"register_writes":{},"dram_bytes":{}{})",
                   event.layer, nameOf(instruction.command.opcode), instruction.position,
                   instruction.writes, event.dramBytes + kBytesPerWrite * instruction.writes,
                   sourceArgument(instruction.layer)));
    }
  }

  /// A span for each layer, with an arrow to its first command on each engine.
  void addNodes() {
    std::vector<llvm::SmallMapVector<int, size_t, 4>> firsts(profile_.layers.size());
    for (size_t index : keptCommands())
      firsts[run_.events[index].layer].try_emplace(run_.command(index).queue(), index);
    Dims order = identityOrder(firsts.size());
    llvm::erase_if(order, [&](int64_t index) { return firsts[index].empty(); });
    std::ranges::stable_sort(order, {},
                             [&](int64_t index) { return profile_.layers[index].start; });
    Lanes lanes{"nodes"};
    for (int64_t index : order) {
      const LayerProfile &layer = profile_.layers[index];
      Track track = trackFor(lanes, layer.start, layer.end);
      addSlice(track, "node", names_[index], layer.start, layer.end,
               std::format(R"(,"layer":{},"nodes":{},"critical_cycles":{},"macs":{},"bound":"{}")",
                           index, textOf(layer.nodes), layer.cycles, layer.macs,
                           nameOf(layer.bound)));
      for (size_t first : llvm::make_second_range(firsts[index]))
        addArrow("node", track, layer.start, first);
    }
  }

  void addSemaphores() {
    for (size_t index : keptCommands())
      for (size_t signaller : run_.events[index].signallers)
        if (keeps(signaller))
          addArrow("semaphore", trackOf(signaller), run_.events[signaller].begin, index);
  }

  void addCounters(const Counters &counters) {
    auto addCounter = [&](Track track, const char *name, const char *unit, const auto &values) {
      for (auto [bin, value] : llvm::enumerate(values))
        if (bin == 0 || value != values[bin - 1])
          add('C', track, R"("name":"{}","ts":{},"args":{{"{}":{}}})", name,
              timeOf(counters.time[bin]), unit, value);
    };
    addCounter(kCriticalPath, "DRAM", "bytes a cycle", counters.dramRate);
    for (auto [core, bytes] : llvm::enumerate(counters.sramBytes))
      addCounter(trackOf(static_cast<int>(core), Engine::Load), "SRAM", "bytes", bytes);
  }

  io::CodedOutputStream stream_;
  const Profile &profile_;
  const Run &run_;
  const TraceOptions &options_;
  std::vector<bool> keptLayers_;
  /// For each layer, in quotes.
  std::vector<std::string> names_;
  std::string line_;
  bool first_ = true;
  int lastThread_ = kCriticalPath.thread;
  int64_t arrows_ = 0;
};

struct Sink : io::CopyingOutputStream {
  explicit Sink(llvm::raw_ostream &stream) : stream(stream) {}
  bool Write(const void *buffer, int size) override {
    stream.write(static_cast<const char *>(buffer), size);
    return true;
  }
  llvm::raw_ostream &stream;
};

} // namespace

void writeTrace(llvm::raw_ostream &stream, const Profile &profile, const Counters &counters,
                const TraceOptions &options) {
  Sink sink(stream);
  io::CopyingOutputStreamAdaptor plain(&sink);
  if (!options.gzip)
    return TraceWriter(plain, profile, options).write(counters);
  io::GzipOutputStream gzip(&plain);
  TraceWriter(gzip, profile, options).write(counters);
}

} // namespace dx
