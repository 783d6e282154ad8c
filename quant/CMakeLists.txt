dx_protos(quant_protos calibration)

dx_library(quant
  SOURCES backdrop.cpp bias_correction.cpp bounds.cpp calibrate.cpp calibration_table.cpp
          channel_groups.cpp channel_statistics.cpp correlations.cpp cycles.cpp
          encodings.cpp masks.cpp noise.cpp output_parts.cpp output_stage.cpp pixels.cpp
          precision.cpp promote.cpp quantize.cpp rounding.cpp rules.cpp sample_warnings.cpp
          scale_channels.cpp sensitivity.cpp signals.cpp spectra.cpp split_tables.cpp
          statistics.cpp straight_tails.cpp table.cpp tracked.cpp weight_noise.cpp weights.cpp
  USES dx_interpreter dx_quant_protos
  PRIVATE Eigen3::Eigen)
dx_tablegen(quant passes.td passes.h.inc -gen-pass-decls -name=Quant)
