// The test data that ONNX publishes for its integer products, from its Python package.
#include "tests/kernels/reference.h"

#include <onnx/onnx_pb.h>

namespace dx::kernels {
namespace {

Path findTestData() {
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> python(
      popen("python -c \"import importlib.util as u; print(u.find_spec('onnx').origin)\"", "r"),
      pclose);
  std::array<char, 4096> line{};
  if (!python || !std::fgets(line.data(), line.size(), python.get()))
    throw Error("cannot find Python's onnx package", "", "run the tests with ./dev test");
  return Path(line.data()).parent_path() / "backend/test/data/node";
}

template <class Message>
Message readMessage(const Path &name) {
  static const Path folder = findTestData();
  Message message;
  EXPECT_TRUE(message.ParseFromString(readFile(folder / name, "test data")->getBuffer().str()));
  return message;
}

struct Case {
  onnx::NodeProto node;
  std::vector<Tensor> inputs;
  Tensor output;

  explicit Case(const Path &name)
      : node(readMessage<onnx::ModelProto>(name / "model.onnx").graph().node(0)),
        output(read(name / "test_data_set_0/output_0.pb")) {
    for (int i = 0; i < node.input_size(); ++i)
      inputs.push_back(read(name / std::format("test_data_set_0/input_{}.pb", i)));
  }

  static Tensor read(const Path &name) {
    auto proto = readMessage<onnx::TensorProto>(name);
    DType type = proto.data_type() == onnx::TensorProto::UINT8  ? DType::U8
                 : proto.data_type() == onnx::TensorProto::INT8 ? DType::I8
                                                                : DType::I32;
    Dims shape(proto.dims().begin(), proto.dims().end());
    return Tensor(type, Layout::rowMajor(shape), proto.raw_data().data()).clone();
  }

  std::vector<int32_t> zeros(size_t input) const {
    return input < inputs.size() ? inputs[input].toVector<int32_t>() : std::vector{0};
  }
};

/// ONNX may give each output channel's weights a zero point, so each is a product of its own.
void expectProduct(const Case &data, const Tensor &input, const Tensor &weights,
                   const Window &window, const Tensor &expected) {
  std::vector<int32_t> weightZeros = data.zeros(3);
  int64_t step = expected.channels() / std::ssize(weightZeros);
  onEveryInstructionSet([&] {
    Tensor output = Tensor::filled(DType::I32, expected.shape(), -1);
    for (int64_t first = 0; first < output.channels(); first += step) {
      Filter filter(weights.slice(0, first, step), weightZeros[first / step], 1, window,
                    {input.type(), data.zeros(2)});
      convolve(input, filter, window, {}, {OutputStage(), output.slice(3, first, step)});
    }
    EXPECT_EQ(output.toVector<int32_t>(), expected.toVector<int32_t>());
  });
}

TEST(OnnxData, ConvInteger) {
  for (const char *name : {"test_convinteger_with_padding", "test_convinteger_without_padding"}) {
    SCOPED_TRACE(name);
    Case data(name);
    Dims order = channelsLastOrder(4);
    Window window{.kernel = {data.inputs[1].size(2), data.inputs[1].size(3)}};
    for (const onnx::AttributeProto &attribute : data.node.attribute()) {
      ASSERT_EQ(attribute.name(), "pads");
      window.padBefore = {attribute.ints(0), attribute.ints(1)};
    }
    expectProduct(data, data.inputs[0].transpose(order).clone(), data.inputs[1].transpose(order),
                  window, data.output.transpose(order));
  }
}

TEST(OnnxData, MatMulInteger) {
  Case data("test_matmulinteger");
  auto asImage = [](const Tensor &matrix) { return matrix.reshape(withRank(matrix.shape(), 4)); };
  expectProduct(data, asImage(data.inputs[0]), asImage(data.inputs[1]).transpose({3, 0, 1, 2}), {},
                asImage(data.output));
}

} // namespace
} // namespace dx::kernels
