#pragma once

#include "profiler/json.h"
#include "profiler/trace.h"
#include "support/files.h"
#include "support/progress.h"

namespace dx {

constexpr const char *kReportName = "report.html";

struct ProfileOptions {
  Path program;
  /// With none, no file is written.
  Path outputFolder;
  /// The ONNX model, for the trials that compile it again. With samples too, each layer's error of
  /// quantization is measured. Either may be empty.
  Path model;
  Path input;
  /// Tries the changes that the advice suggests.
  bool whatIf = false;
  /// Each region's name, and the patterns of its nodes.
  std::vector<std::pair<std::string, std::vector<std::string>>> regions;
  TraceOptions trace;
  Progress progress;
  /// Gives the report in the result.
  bool keepsPage = false;
};

struct ProfileResult {
  /// As in profile.json.
  Json profile;
  Performance performance;
  std::vector<Path> files;
  /// What the user should know to read the figures.
  std::vector<std::string> notes;
  /// As report.html, if it was asked for.
  std::string page;
};

/// Writes the trace, the profile and the report: all whole, or none.
ProfileResult profile(const ProfileOptions &options);

/// The report alone, for a program that is to be written at `path`.
std::string reportPageOf(const Path &path, const proto::Program &program);

/// Compares two programs, or the profile.json files of two.
Json diff(const Path &a, const Path &b);

} // namespace dx
