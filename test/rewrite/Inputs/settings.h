#pragma once
#include "nested/limits.h"

static inline int *make_row(int class) { return calloc(class, sizeof(int)); }
static const char *settings_file = __FILE__;
static const int settings_line = __LINE__;
