// The event-driven timing against a stepper that follows the manual's Timing section, one cycle at
// a time. The costs of single commands are tested with the targets.
#include "simulator/timing.h"
#include "targets/cost.h"
#include "tests/targets/commands.h"

#include <map>

namespace dx {
namespace {

constexpr int64_t kNotYet = std::numeric_limits<int64_t>::max();
constexpr int64_t kPartsOfByte = 720720;

/// What has happened to one command, and when.
struct Record {
  Command command;
  int64_t writes;
  /// The command before it on its core, and on its engine.
  const Record *onCore;
  const Record *onEngine;

  /// What is left of its fetch, in parts of a byte, and of its work, in those or in cycles.
  int64_t fetchLeft;
  int64_t workLeft;
  int64_t writesLeft = writes;
  int64_t fetched = kNotYet;
  int64_t queued = kNotYet;
  int64_t started = kNotYet;
  int64_t ended = kNotYet;
};

class Stepper {
public:
  Stepper(const Target &target, llvm::ArrayRef<Instruction> instructions) : target_(target) {
    std::map<int, const Record *> lastOnCore;
    std::map<int, const Record *> lastOnEngine;
    for (const auto &[command, layer, writes, position, phase] : instructions) {
      int64_t work =
          usesDram(command) ? dramBytes(target, command) * kPartsOfByte : cycles(target, command);
      records_.push_back({command, writes, lastOnCore[command.core], lastOnEngine[command.queue()],
                          8 * writes * kPartsOfByte, work});
      lastOnCore[command.core] = lastOnEngine[command.queue()] = &records_.back();
    }
  }

  /// Nothing if the program deadlocks.
  std::optional<std::vector<Timing::Span>> run() {
    // No latency or signal keeps a chip idle for longer than this.
    for (int64_t idle = 0; idle <= target_.dram_latency() + 8; ++now_) {
      deliverSignals();
      queueCommands();
      for (Engine engine : {Engine::Load, Engine::Store, Engine::Matrix, Engine::Vector})
        startCommands(engine);
      idle = workForOneCycle() ? 0 : idle + 1;
    }
    std::vector<Timing::Span> spans;
    for (const Record &record : records_) {
      if (record.ended == kNotYet)
        return std::nullopt;
      spans.push_back({record.queued, record.started, record.ended});
    }
    return spans;
  }

private:
  /// Whether the event has happened. With no command, there is nothing to wait for.
  bool has(const Record *record, int64_t Record::*event) const {
    return !record || record->*event <= now_;
  }

  /// How many commands in a chain are still to see the event.
  int pending(const Record *record, const Record *Record::*link, int64_t Record::*event) const {
    return has(record, event) ? 0 : 1 + pending(record->*link, link, event);
  }

  void deliverSignals() {
    for (const Record &record : records_)
      for (Signal signal : record.command.signals)
        if (record.ended == now_ - (signal.core == record.command.core ? 1 : 8))
          ++semaphores_[signal.core][signal.semaphore];
  }

  void queueCommands() {
    for (Record &record : records_)
      if (record.queued == kNotYet && record.writesLeft == 0 &&
          pending(record.onEngine, &Record::onEngine, &Record::ended) < 16)
        record.queued = now_;
  }

  void startCommands(Engine engine) {
    for (Record &record : records_) {
      if (record.command.engine != engine || record.started != kNotYet ||
          !has(&record, &Record::queued) ||
          !has(record.onEngine, isDma(engine) ? &Record::started : &Record::ended))
        continue;
      std::array<int, 64> left = semaphores_[record.command.core];
      if (llvm::all_of(record.command.waits,
                       [&](int semaphore) { return left[semaphore]-- > 0; })) {
        semaphores_[record.command.core] = left;
        record.started = now_;
      }
    }
  }

  bool isFetching(const Record &record) const {
    return now_ >= target_.dram_latency() && record.fetchLeft > 0 &&
           has(record.onCore, &Record::fetched) &&
           pending(record.onCore, &Record::onCore, &Record::queued) < 16;
  }

  bool isWorking(const Record &record) const {
    return record.workLeft > 0 && has(record.onEngine, &Record::ended) &&
           record.started <= now_ - (usesDram(record.command) ? target_.dram_latency() : 0);
  }

  /// Returns whether anything was done.
  bool workForOneCycle() {
    bool busy = false;
    auto spend = [&](int64_t &left, int64_t amount, int64_t &done) {
      busy = true;
      left -= amount;
      if (left <= 0)
        done = now_ + 1;
    };
    std::vector<std::pair<int64_t *, int64_t *>> clients;
    for (Record &record : records_) {
      if (isFetching(record))
        clients.emplace_back(&record.fetchLeft, &record.fetched);
      if (record.writesLeft > 0 && has(&record, &Record::fetched) &&
          has(record.onCore, &Record::queued)) {
        --record.writesLeft;
        busy = true;
      }
      if (isWorking(record) && usesDram(record.command))
        clients.emplace_back(&record.workLeft, &record.ended);
      else if (isWorking(record))
        spend(record.workLeft, 1, record.ended);
    }
    int64_t rate = target_.dram_bytes_per_cycle() * kPartsOfByte;
    for (auto [left, done] : clients)
      spend(*left, std::min(rate / std::ssize(clients), 64 * kPartsOfByte), *done);
    return busy;
  }

  const Target &target_;
  std::deque<Record> records_;
  std::array<std::array<int, 64>, kMaxCores> semaphores_{};
  int64_t now_ = 0;
};

class Stepping : public testing::TestWithParam<const char *> {};

TEST_P(Stepping, GivesTheSameSpans) {
  int finished = 0;
  forEachSeed(90, [&](Random &random) {
    proto::Program program = encode(GetParam(), randomCommands(random, loadTarget(GetParam())));
    // Fast enough to meet the limit of 64 bytes, with no latency to hide behind.
    if (random.oneIn(5)) {
      program.mutable_target()->set_dram_bytes_per_cycle(150);
      program.mutable_target()->set_dram_latency(0);
    }
    std::vector<Instruction> instructions = decode(program);
    auto spans = Stepper(program.target(), instructions).run();
    if (!spans) {
      EXPECT_ERROR(timeProgram(program, instructions), "deadlock");
      return;
    }
    ++finished;
    Timing timing = timeProgram(program, instructions);
    for (auto [index, got, wanted] : llvm::enumerate(timing.spans, *spans))
      ASSERT_EQ(std::tie(got.queued, got.start, got.end),
                std::tie(wanted.queued, wanted.start, wanted.end))
          << describe(program, instructions[index]);
    EXPECT_EQ(timing.cycles, std::ranges::max(*spans, {}, &Timing::Span::end).end);
  });
  EXPECT_GE(finished, 45);
}

INSTANTIATE_TEST_SUITE_P(Targets, Stepping, testing::Values("m1", "v3", "tiny"));

} // namespace
} // namespace dx
