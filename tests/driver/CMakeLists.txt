dx_test(pipeline SOURCES pipeline_test.cpp USES dx_driver MLIRParser)
