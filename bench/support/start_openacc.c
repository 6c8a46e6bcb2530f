// Starts the GPU before main, as PEMAP_TARGET=gpu does. Without one the program
// ends, where OpenACC would otherwise fall back to the host in silence.
#include <openacc.h>

__attribute__((constructor)) static void start_device(void) {
  acc_init(acc_device_nvidia);
}
