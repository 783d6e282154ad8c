// LSTM, GRU and RNN, unrolled. Gates and states have 16 bits, because their errors add up.
#include "frontend/onnx/ops/shared.h"

using mlir::Value;

namespace dx {
namespace {

enum RecurrentInput : uint8_t {
  kInput,
  kWeights,
  kRecurrence,
  kBias,
  kLengths,
  kHidden,
  kCell,
  kPeepholes
};

struct State {
  Value hidden;
  Value cell;
};

/// One direction of a layer. Its gates lie side by side along the last axis.
class Cell {
public:
  Cell(Node &node, int64_t direction, std::vector<std::string> functions)
      : node(node), direction_(direction), size_(node.shape(kRecurrence).back()),
        functions_(std::move(functions)) {}

  /// This direction's part of a constant input: `count` gates from `first` on.
  Tensor parameter(size_t input, int64_t first, int64_t count) const {
    Tensor part = node.known(input).slice(0, direction_, 1).slice(1, first * size_, count * size_);
    return part.reshape(DimsRef(part.shape()).drop_front());
  }

  /// What the input adds to every gate. For all steps, this is one product.
  Value fromInput(Value input) const { return affine(input, kWeights, 0, gates(), 0); }
  /// What a state adds to some gates.
  Value fromState(Value state, int64_t first, int64_t count) const {
    return affine(state, kRecurrence, first, count, gates());
  }

  Value gate(Value all, int64_t first, int64_t count = 1) const {
    return node.slice(all, 1, first * size_, count * size_);
  }
  Value wide(Value value) const { return node.widen(value, 16); }

  /// The node's `index`th activation, after its clip if it `clips`.
  Value activate(size_t index, Value value, bool clips = true) const {
    if (clips && node.hasAttribute("clip"))
      value = node.map(value, clamp(Formula(), -node.real("clip"), node.real("clip")));
    return wide(node.as(functions_[index], {{.value = value}}));
  }

  Node &node;

private:
  int64_t gates() const { return node.shape(kRecurrence)[1] / size_; }

  Value affine(Value input, size_t weights, int64_t first, int64_t count,
               int64_t biasesBefore) const {
    Value sums = dense(node, input, parameter(weights, first, count));
    return node.has(kBias)
               ? node.add(sums, node.constant(parameter(kBias, biasesBefore + first, count)))
               : sums;
  }

  int64_t direction_;
  int64_t size_;
  std::vector<std::string> functions_;
};

State rnnStep(const Cell &cell, Value input, State state) {
  return {cell.activate(0, cell.node.add(cell.fromState(state.hidden, 0, 1), input))};
}

State gruStep(const Cell &cell, Value input, State state) {
  Node &node = cell.node;
  Value sums = cell.fromState(state.hidden, 0, 2);
  Value gates = cell.activate(0, node.add(sums, cell.gate(input, 0, 2)));
  Value reset = cell.gate(gates, 1);
  Value recalled = node.integer("linear_before_reset") != 0
                       ? node.mul(reset, cell.wide(cell.fromState(state.hidden, 2, 1)))
                       : cell.fromState(cell.wide(node.mul(reset, state.hidden)), 2, 1);
  Value fresh = cell.activate(1, node.add(recalled, cell.gate(input, 2)));
  Value change = cell.wide(node.sub(state.hidden, fresh));
  return {cell.wide(node.add(node.mul(cell.gate(gates, 0), change), fresh))};
}

State lstmStep(const Cell &cell, Value input, State state) {
  enum : uint8_t { kIn, kOut, kForget, kFresh };
  Node &node = cell.node;
  Value sums = cell.wide(node.add(cell.fromState(state.hidden, 0, 4), input));
  auto gate = [&](int64_t index, Value seen) {
    Value sum = cell.gate(sums, index);
    if (node.has(kPeepholes))
      sum = node.add(node.mul(seen, node.constant(cell.parameter(kPeepholes, index, 1))), sum);
    return cell.activate(0, sum);
  };
  Value kept = cell.wide(node.mul(gate(kForget, state.cell), state.cell));
  Value fresh = cell.activate(1, cell.gate(sums, kFresh));
  Value memory = cell.wide(node.add(node.mul(gate(kIn, state.cell), fresh), kept));
  Value shown = cell.activate(2, memory, /*clips=*/false);
  return {cell.wide(node.mul(gate(kOut, memory), shown)), memory};
}

struct Recurrence {
  State (*step)(const Cell &, Value, State);
  std::vector<std::string> usualFunctions;

  Results operator()(Node &node) const {
    Node::require(node.rank() == 3 && node.rank(kWeights) == 3 && node.rank(kRecurrence) == 3,
                  "its shapes are not valid");
    Node::require(node.integer("input_forget") == 0, "it couples its input and forget gates");
    int64_t steps = node.shape()[node.integer("layout")];
    Node::require(llvm::all_of(node.integers("sequence_lens", kLengths),
                               [&](int64_t n) { return n == steps; }),
                  "its sequences differ in length");
    std::array<llvm::SmallVector<Value>, 3> outputs;
    for (int64_t direction = 0; direction < node.shape(kWeights)[0]; ++direction)
      for (auto [list, value] : llvm::zip(outputs, unroll(node, direction)))
        list.push_back(value);

    bool batchFirst = node.integer("layout") != 0;
    Results results = node.transpose(node.concat(outputs[0], 1),
                                     batchFirst ? Dims{2, 0, 1, 3} : Dims{0, 1, 2, 3});
    for (const auto &states : llvm::drop_begin(outputs))
      if (!states.empty())
        results.push_back(swapped(node, node.concat(states, 0)));
    return results;
  }

  /// To or from the layout with the batch second.
  static Value swapped(Node &node, Value value) {
    return node.integer("layout") != 0 ? node.transpose(value, {1, 0, 2}) : value;
  }

  std::vector<std::string> functionsOf(const Node &node, int64_t direction) const {
    std::vector<std::string> given = node.texts("activations");
    size_t count = usualFunctions.size();
    if (given.size() < count * (direction + 1))
      return usualFunctions;
    for (const std::string &name : given)
      Node::require(llvm::is_contained({"Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"}, name),
                    std::format("it has the activation {}", name));
    return llvm::ArrayRef(given).slice(count * direction, count);
  }

  /// One direction's hidden states for every step, and its last states.
  llvm::SmallVector<Value> unroll(Node &node, int64_t direction) const {
    Cell cell(node, direction, functionsOf(node, direction));
    Value inputs = cell.wide(cell.fromInput(swapped(node, node.input())));
    DimsRef shape = npu::shapeOf(inputs);
    Dims row = {shape[1], node.shape(kRecurrence).back()};
    auto initial = [&](size_t input) {
      return node.has(input)
                 ? node.reshape(node.slice(swapped(node, node.input(input)), 0, direction, 1), row)
                 : node.constant(Tensor::filled(DType::F32, row, 0));
    };
    State state{initial(kHidden), initial(kCell)};
    llvm::SmallVector<Value> hidden(shape[0]);
    bool backwards = direction == 1 || node.text("direction") == "reverse";
    for (int64_t i = 0; i < shape[0]; ++i) {
      int64_t time = backwards ? shape[0] - 1 - i : i;
      state = step(cell, node.reshape(node.slice(inputs, 0, time, 1), shape.drop_front()), state);
      hidden[time] = node.reshape(state.hidden, withRank(row, 4));
    }
    llvm::SmallVector<Value> results = {node.concat(hidden, 0),
                                        node.reshape(state.hidden, withRank(row, 3))};
    if (state.cell)
      results.push_back(node.reshape(state.cell, withRank(row, 3)));
    return results;
  }
};

} // namespace

void addRecurrent(Converters &converters) {
  const char *limits =
      "Unrolled. Constant weights, sequences of full length, and activations without parameters";
  converters.insert({
      {"GRU", {Recurrence{gruStep, {"Sigmoid", "Tanh"}}, Gives::Reals, limits}},
      {"LSTM", {Recurrence{lstmStep, {"Sigmoid", "Tanh", "Tanh"}}, Gives::Reals, limits}},
      {"RNN", {Recurrence{rnnStep, {"Tanh"}}, Gives::Reals, limits}},
  });
}

} // namespace dx
