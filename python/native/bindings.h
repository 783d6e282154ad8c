// What the parts of the module `dx_com._core` share.
#pragma once

#include "driver/cli/commands.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <gflags/gflags.h>

namespace dx::python {

namespace nb = nanobind;

void bindCompiling(nb::module_ &module);
void bindPrograms(nb::module_ &module);
void bindIr(nb::module_ &module);
void bindLayouts(nb::module_ &module);
void bindKernels(nb::module_ &module);

/// Names in users' files need not be UTF-8.
nb::str textFrom(std::string_view bytes);
/// Its JSON and its text.
nb::tuple tupleFrom(const cli::Report &report);

/// Its memory stays the array's. The array has a type and strides that `as_input` allows.
Tensor tensorFrom(nb::handle array);
/// It shares the tensor's memory, if that is owned.
nb::object arrayFrom(const Tensor &tensor);

/// A command's words after its name. They are paths, as those take any bytes that the system does.
using Words = std::vector<Path>;

/// What `read` makes of the flags. Those are global, so it runs under the GIL and calls no Python.
template <class Read>
auto withFlags(const std::string &command, const Words &words, Read read) {
  gflags::FlagSaver defaults;
  std::vector<std::string> texts(words.begin(), words.end());
  return read(cli::parseArguments(cli::subcommandNamed(command), texts));
}

/// Long work without the GIL, which Ctrl-C or an exception of a callback ends.
class Call {
public:
  void run(llvm::function_ref<void()> work);

  /// For the work, on any thread. Once one has raised, all throw.
  void callBack(llvm::function_ref<void()> python);
  Progress progress();

private:
  std::optional<nb::python_error> raised_;
  std::chrono::steady_clock::time_point polled_ = std::chrono::steady_clock::now();
  unsigned long thread_ = PyThread_get_thread_ident();
  std::atomic<bool> isOver_ = false;
};

/// From tuples of an op, its bits, and its two functions. Both arguments must outlive the result.
Kernels kernelsFrom(const nb::list &entries, Call &call);

} // namespace dx::python
