#ifndef LIMITS_OF_THE_TEST_H
#define LIMITS_OF_THE_TEST_H
#include <stdlib.h>

#include "../settings.h"

#ifdef __cplusplus
#error "the C branch must be kept"
#endif
#if __has_include("limits.h") && __has_include("../settings.h")
enum { LIMIT = 12 };
#endif
#endif
