dx_test(simulator
  SOURCES faults_test.cpp stepper_test.cpp timing_test.cpp values_test.cpp
  USES dx_simulator)
