#include "runtime/detections.h"

#include "support/error.h"

namespace dx {
namespace {

struct Record {
  std::array<float, 4> box;
  std::array<uint8_t, 4> place;
  float score;
  uint32_t label;
  uint32_t padding;
};

Record recordOf(const Candidate &candidate) {
  auto real = [](int32_t steps) { return static_cast<float>(steps) / Candidate::kOne; };
  Record record{.score = real(candidate.score), .label = static_cast<uint32_t>(candidate.label)};
  llvm::transform(candidate.box, record.box.begin(), real);
  llvm::copy(candidate.place, record.place.begin());
  return record;
}

} // namespace

Tensor recordsOf(const Tensor &blocks) {
  if (blocks.rank() != 3 || blocks.channels() != Candidate::kFields || blocks.type() != DType::I32)
    throw Error("the program's candidates are damaged");
  std::vector<Record> records;
  for (int64_t block = 0; block < blocks.size(0); ++block) {
    llvm::ArrayRef rows(blocks.slice(0, block, 1).data<Candidate>(), blocks.size(1));
    llvm::transform(rows.drop_front().take_front(rows[0].box[0]), std::back_inserter(records),
                    recordOf);
  }
  Tensor bytes(DType::U8, {1, std::ssize(records), sizeof(Record)});
  llvm::copy(records, bytes.data<Record>());
  return bytes;
}

Ports resultPorts(const proto::Program &program) {
  Ports ports = program.outputs();
  for (proto::Port &port : ports)
    if (Dims shape = {1, -1, sizeof(Record)}; program.ppu()) {
      port.mutable_shape()->Assign(shape.begin(), shape.end());
      port.set_type(proto::U8);
      port.set_on_host(true);
    }
  return ports;
}

} // namespace dx
