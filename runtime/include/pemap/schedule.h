// A restructured loop statement, which runs as one kernel or on CPU threads.
#ifndef PEMAP_SCHEDULE_H
#define PEMAP_SCHEDULE_H

#include <pemap/nest.h>
#include <pemap/steps.h>

#endif // PEMAP_SCHEDULE_H
