dx_test(profiler SOURCES profile_test.cpp USES dx_profiler)
