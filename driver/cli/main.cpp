#include "driver/cli/command_line.h"

int main(int argc, char **argv) { return dx::cli::runCommandLine({argv + 1, argv + argc}); }
