dx_test(targets
  SOURCES cost_test.cpp encoding_test.cpp files_test.cpp rules_test.cpp
  USES dx_targets)
