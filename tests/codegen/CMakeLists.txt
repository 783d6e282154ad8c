dx_test(codegen SOURCES memory_test.cpp schedule_test.cpp USES dx_schedule)
