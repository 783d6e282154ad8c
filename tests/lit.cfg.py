"""Runs the .mlir files under this folder. CMakeLists.txt says where the tools are."""

import os
import sys

import lit.formats

# lit provides these two.
config, lit_config = globals()["config"], globals()["lit_config"]

config.name = "dx_com"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params["output"]
config.environment["PATH"] = os.pathsep.join(
    [os.environ["DX_BIN"], lit_config.params["llvm_tools"], os.environ["PATH"]]
)
config.substitutions.append(("%python", sys.executable))
