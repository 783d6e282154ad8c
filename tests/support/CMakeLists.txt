dx_test(support
  SOURCES access_log_test.cpp files_test.cpp formula_test.cpp layout_test.cpp parallel_test.cpp
  USES dx_support)
