#include "targets/encoding.h"

#include "support/error.h"
#include "support/limits.h"
#include "support/text.h"
#include "targets/register_map.h"

namespace dx {

/// Where a field belongs: to an engine, or to one of its operands.
struct Owner {
  Engine engine;
  std::optional<Slot> slot;
};

/// Finds fields by name once, and after that by the address of the name.
class FieldTable {
public:
  explicit FieldTable(const Target &target) : map(target.register_map()) {}

  /// `name` is a literal. A numbered field, such as size3, also has an index.
  const RegisterMap::Field &find(Owner owner, const char *name, int index = -1) {
    int slot = owner.slot ? static_cast<int>(*owner.slot) : kSlots;
    auto &field = cache_[{name, ((index + 1) * (kSlots + 1) + slot) * kEngines +
                                    static_cast<int>(owner.engine)}];
    if (!field)
      field = &map.field(std::format("{}.{}{}{}{}", nameOf(owner.engine),
                                     owner.slot ? nameOf(*owner.slot) : "", owner.slot ? "." : "",
                                     name, index < 0 ? "" : std::to_string(index)));
    return *field;
  }

  /// Writing the register that holds the opcode starts a command.
  size_t startRegister(Engine engine) { return find({engine}, "opcode").index; }

  const RegisterMap map;

private:
  llvm::DenseMap<std::pair<const void *, int>, const RegisterMap::Field *> cache_;
};

namespace {

/// Moves values between a command and the registers, in one direction or the other. So each field
/// is named once, for encoding and decoding alike.
class Exchange {
public:
  Exchange(FieldTable &fields, std::vector<uint32_t> &registers, bool encodes, Command &command)
      : fields_(fields), registers_(registers), encodes_(encodes), command_(command),
        owner_{command.engine} {}

  void run() {
    enumeration("opcode", command_.opcode, kOpcodes);
    enumeration("combine", command_.combine, kCombines);
    field("raw", command_.raw);
    semaphores();
    if (command_.opcode == Opcode::Nop)
      return;
    if (!isDma(command_.engine))
      settings();
    for (int slot = 0; slot < kSlots; ++slot)
      if (command_.hasSlot(static_cast<Slot>(slot)))
        operand(static_cast<Slot>(slot));
  }

private:
  template <class T>
  void field(const char *name, T &value, int index = -1) {
    const RegisterMap::Field &field = fields_.find(owner_, name, index);
    uint32_t &word = registers_[field.index];
    if (encodes_)
      word = field.write(word, static_cast<int64_t>(value));
    else
      value = static_cast<T>(field.read(word));
  }

  template <class Enum>
  void enumeration(const char *name, Enum &value, int count) {
    auto number = static_cast<int64_t>(value);
    field(name, number);
    if (number < 0 || number >= count)
      throw Error(std::format("{} is not a valid {}", number, name));
    value = static_cast<Enum>(number);
  }

  /// A field holds a semaphore's number plus one, and 0 for none.
  void semaphores() {
    auto waits = std::exchange(command_.waits, {});
    auto signals = std::exchange(command_.signals, {});
    waits.resize(kMaxWaits, -1);
    signals.resize(kMaxSignals, {0, -1});
    for (int i = 0; i < kMaxWaits; ++i) {
      int wait = waits[i] + 1;
      field("wait", wait, i);
      if (wait != 0)
        command_.waits.push_back(wait - 1);
    }
    for (int i = 0; i < kMaxSignals; ++i) {
      int signal = signals[i].semaphore + 1;
      field("signal", signal, i);
      if (signal == 0)
        continue;
      field("signal_core", signals[i].core, i);
      command_.signals.push_back({signals[i].core, signal - 1});
    }
  }

  void settings() {
    Window &window = command_.window;
    field("kernel_y", window.kernel[0]);
    field("kernel_x", window.kernel[1]);
    field("step_y", window.stride[0]);
    field("step_x", window.stride[1]);
    field("dilation_y", window.dilation[0]);
    field("dilation_x", window.dilation[1]);
    field("pad_top", window.padBefore[0]);
    field("pad_left", window.padBefore[1]);
    field("input_zero", command_.inputZero);
    field("other_zero", command_.otherZero);
    StageSettings &stage = command_.stage;
    field("left_shift", stage.leftShift);
    field("low", stage.low);
    field("high", stage.high);
    field("add_after", stage.addAfter);
    field("output_zero", stage.zeroPoint);
  }

  void operand(Slot slot) {
    owner_.slot = slot;
    const Operand *given = command_.find(slot);
    std::optional<Operand> result = isList(slot) ? list(slot, given) : view(slot, given);
    if (!result)
      return;
    result->address = given ? given->address : 0;
    result->cores = given ? given->cores : 1U << command_.core;
    field("address", result->address);
    if (isDma(command_.engine))
      field("cores", result->cores);
    if (!encodes_)
      command_.add(std::move(*result));
  }

  std::optional<Operand> list(Slot slot, const Operand *given) {
    int64_t count = given ? given->layout.size(0) : 0;
    field("count", count);
    return count == 0 ? std::nullopt : std::optional(Operand::list(slot, count));
  }

  std::optional<Operand> view(Slot slot, const Operand *given) {
    bool enabled = given != nullptr;
    field("enable", enabled);
    if (!enabled)
      return std::nullopt;
    DType type = given ? given->type : DType::U8;
    enumeration("type", type, static_cast<int>(DType::I64) + 1);
    Dims shape = given ? given->layout.shape() : Dims(Operand::kRank);
    Dims strides = given ? given->layout.strides() : Dims(Operand::kRank);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      field("size", shape[axis], axis);
      // The stride of an axis of one element means nothing, and is not worth a write.
      if (shape[axis] != 1)
        field("stride", strides[axis], axis);
    }
    return Operand{.slot = slot, .type = type, .layout = {shape, strides}};
  }

  FieldTable &fields_;
  std::vector<uint32_t> &registers_;
  bool encodes_;
  Command &command_;
  Owner owner_;
};

void checkHostPositions(const proto::Program &program) {
  std::vector<int64_t> earlier(program.streams_size());
  for (const proto::HostGraph &graph : program.host()) {
    if (!std::ranges::equal(earlier, graph.commands_before(), std::less_equal()))
      throw Error("the program's host graphs are not in the order of its streams");
    llvm::copy(graph.commands_before(), earlier.begin());
  }
}

/// Throws if there are too many, before their memory is taken.
int64_t countCommands(const proto::Program &program, FieldTable &fields) {
  std::vector<bool> starts(fields.map.resetValues().size());
  for (Engine engine : {Engine::Load, Engine::Store, Engine::Matrix, Engine::Vector})
    starts[fields.startRegister(engine)] = true;
  int64_t count = 0;
  for (const proto::Stream &stream : program.streams())
    for (int word = 0; word + 1 < stream.words_size(); word += 2)
      count += starts[fields.map.indexOf(stream.words(word))] ? 1 : 0;
  if (count > kMostCommands)
    throw Error(std::format("the program has {}", counted(count, "command")),
                std::format("the simulator takes {}", withCommas(kMostCommands)),
                "choose a target with more SRAM, or split the model");
  return count;
}

void decodeStream(const proto::Program &program, int core, FieldTable &fields,
                  std::vector<Instruction> &instructions) {
  const proto::Stream &stream = program.streams(core);
  std::vector<uint32_t> registers = fields.map.resetValues();
  std::vector<std::optional<Engine>> starts(registers.size());
  for (Engine engine : {Engine::Load, Engine::Store, Engine::Matrix, Engine::Vector})
    starts[fields.startRegister(engine)] = engine;

  int64_t writes = 0;
  int position = 0;
  for (int word = 0; word + 1 < stream.words_size(); word += 2) {
    size_t index = fields.map.indexOf(stream.words(word));
    registers[index] = stream.words(word + 1);
    ++writes;
    if (!starts[index])
      continue;
    Instruction &instruction = instructions.emplace_back(
        Command{.core = core, .engine = *starts[index]},
        position < stream.layers_size() ? stream.layers(position) : program.layers_size(),
        std::exchange(writes, 0), position);
    instruction.phase =
        static_cast<int>(llvm::count_if(program.host(), [&](const proto::HostGraph &graph) {
          return graph.commands_before(core) <= position;
        }));
    ++position;
    Exchange(fields, registers, /*encodes=*/false, instruction.command).run();
    if (std::optional<std::string> fault = findFault(instruction.command))
      throw Error(describe(program, instruction) + " is not valid", *fault);
  }
  if (writes > 0 || stream.words_size() % 2 != 0)
    throw Error(std::format("the stream of core {} ends in the middle of a command", core));
}

} // namespace

Encoder::Encoder(proto::Program &program)
    : program_(program), fields_(std::make_shared<FieldTable>(program.target())),
      registers_(program.target().cores(), fields_->map.resetValues()) {
  program.clear_streams();
  for (int core = 0; core < program.target().cores(); ++core)
    program.add_streams();
}

void Encoder::append(Instruction instruction) {
  Command &command = instruction.command;
  if (command.waits.size() > kMaxWaits || command.signals.size() > kMaxSignals)
    throw Error("a command has at most four waits and four signals");
  // On a copy, in case a value does not fit.
  std::vector<uint32_t> registers = registers_.at(command.core);
  Exchange(*fields_, registers, /*encodes=*/true, command).run();
  std::vector<uint32_t> before = std::exchange(registers_[command.core], registers);

  proto::Stream &stream = *program_.mutable_streams(command.core);
  auto write = [&](size_t index) {
    stream.add_words(fields_->map.registers()[index].address);
    stream.add_words(registers[index]);
  };
  size_t start = fields_->startRegister(command.engine);
  for (size_t index = 0; index < registers.size(); ++index)
    if (registers[index] != before[index] && index != start)
      write(index);
  write(start);
  stream.add_layers(instruction.layer);
}

void Encoder::append(proto::HostGraph graph) {
  for (const proto::Stream &stream : program_.streams())
    graph.add_commands_before(stream.layers_size());
  program_.mutable_host()->Add(std::move(graph));
}

std::vector<Instruction> decode(const proto::Program &program) {
  checkTarget(program.target());
  if (program.streams_size() != program.target().cores())
    throw Error("the program does not have one stream for each core");
  checkHostPositions(program);
  FieldTable fields(program.target());
  std::vector<Instruction> instructions;
  instructions.reserve(countCommands(program, fields));
  for (int core = 0; core < program.streams_size(); ++core)
    decodeStream(program, core, fields, instructions);
  return instructions;
}

std::string describe(const proto::Program &program, const Instruction &instruction) {
  const Command &command = instruction.command;
  auto layer = static_cast<int>(instruction.layer);
  bool named =
      layer >= 0 && layer < program.layers_size() && program.layers(layer).nodes_size() > 0;
  return std::format("command {} of core {} ({}.{}{})", instruction.position, command.core,
                     nameOf(command.engine), nameOf(command.opcode),
                     named ? std::format(", node '{}'", program.layers(layer).nodes(0)) : "");
}

} // namespace dx
