// All that generated code uses.
#ifndef PEMAP_GENERATED_H
#define PEMAP_GENERATED_H

#include <pemap/builtins.h>
#include <pemap/formulas.h>
#include <pemap/nest.h>
#include <pemap/reductions.h>

#endif // PEMAP_GENERATED_H
