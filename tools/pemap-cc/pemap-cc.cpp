#include "pemap/Driver/Driver.h"

int main(int Argc, char **Argv) { return pemap::driver::run(Argc, Argv); }
