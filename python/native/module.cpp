#include "python/native/bindings.h"

#include <nanobind/ndarray.h>

#include <omp.h>
#include <pthread.h>

namespace dx::python {

nb::str textFrom(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

nb::tuple tupleFrom(const cli::Report &report) {
  return nb::make_tuple(textOf(report.json), textFrom(report.text));
}

static nb::dlpack::dtype numpyTypeOf(DType type) {
  return type == DType::Bool ? nb::dtype<bool>()
                             : withType(type, []<class T>(T) { return nb::dtype<T>(); });
}

Tensor tensorFrom(nb::handle array) {
  auto view = nb::cast<nb::ndarray<nb::ro, nb::device::cpu>>(array, /*convert=*/false);
  Layout layout(DimsRef(view.shape_ptr(), view.ndim()), DimsRef(view.stride_ptr(), view.ndim()));
  for (DType type :
       {DType::F32, DType::U8, DType::I8, DType::I16, DType::I32, DType::I64, DType::Bool})
    if (numpyTypeOf(type) == view.dtype())
      return {type, layout, view.data()};
  throw nb::type_error("the array's type is none of the simulator's");
}

nb::object arrayFrom(const Tensor &tensor) {
  auto *kept = new Tensor(tensor.ownsMemory() ? tensor.dense() : tensor.clone());
  nb::capsule owner(kept, [](void *own) noexcept { delete static_cast<Tensor *>(own); });
  llvm::SmallVector<size_t> shape = llvm::to_vector_of<size_t>(kept->shape());
  return nb::ndarray<nb::numpy>(kept->data(), shape.size(), shape.data(), owner, nullptr,
                                numpyTypeOf(kept->type()))
      .cast();
}

void Call::run(llvm::function_ref<void()> work) {
  try {
    nb::gil_scoped_release release;
    work();
  } catch (const Error &) {
    if (!raised_)
      throw;
  }
  if (raised_)
    throw nb::python_error(std::move(*raised_));
}

/// Python's exception waits here, since only an Error may travel through a pass.
void Call::callBack(llvm::function_ref<void()> python) {
  nb::gil_scoped_acquire acquire;
  try {
    if (!isOver_)
      python();
  } catch (nb::python_error &error) {
    raised_.emplace(std::move(error));
    isOver_ = true;
  }
  if (isOver_)
    throw Error("interrupted");
}

Progress Call::progress() {
  return [this](std::string_view, int64_t, int64_t) {
    // Waiting for the GIL may take milliseconds, and signals reach only the caller's thread.
    constexpr std::chrono::milliseconds period(50);
    auto now = std::chrono::steady_clock::now();
    if (isOver_)
      throw Error("interrupted");
    if (PyThread_get_thread_ident() != thread_ || now < polled_ + period)
      return;
    polled_ = now;
    callBack([] {
      if (PyErr_CheckSignals() != 0)
        throw nb::python_error();
    });
  };
}

static void raiseInPython(const std::exception_ptr &failure, void * /*payload*/) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error &error) {
    const char *name = dynamic_cast<const cli::UsageError *>(&error) ? "UsageError" : "Error";
    PyErr_SetObject(nb::module_::import_("dx_com.errors").attr(name).ptr(),
                    textFrom(error.what()).ptr());
  }
}

} // namespace dx::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature.
NB_MODULE(_core, module) {
  using namespace dx::python;
  nb::register_exception_translator(raiseInPython);
  // A child of fork() would wait for ever for the pool's threads, which it does not have.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  module.attr("version") = DX_VERSION;
  bindCompiling(module);
  bindPrograms(module);
  bindIr(module);
  bindLayouts(module);
  bindKernels(module);
}
