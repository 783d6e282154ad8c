// Compiles a classifier, and runs it in the simulator.
#include "driver/compile.h"
#include "simulator/simulator.h"
#include "targets/program.h"

#include <iostream>

int main(int argc, char **argv) try {
  if (argc != 4) {
    std::cerr << "usage: classify MODEL.onnx SAMPLES OUTPUT_FOLDER\n";
    return 2;
  }
  dx::CompileOptions options{.model = argv[1], .outputFolder = argv[3]};
  options.config.samples.path = argv[2];
  dx::CompileResult compiled = dx::compile(options);

  dx::Simulator simulator(dx::readProgram(compiled.program));
  dx::SampleFiles samples({.path = argv[2]}, simulator.program().inputs());
  std::vector<float> scores = simulator.run(samples.load(0))[0].toVector<float>();
  std::cout << "class " << std::ranges::max_element(scores) - scores.begin() << " in "
            << simulator.timing().cycles << " modelled cycles\n";
} catch (const std::exception &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
