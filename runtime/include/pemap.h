/* The annotations. pemap-cc finds them while it parses; to any other compiler
   they do nothing. */
#ifndef PEMAP_H
#define PEMAP_H

#define PEMAP_LOOP_START ((void)0)
#define PEMAP_LOOP_END ((void)0)

#ifndef __share__
#define __download__
#define __readback__
#define __share__
#endif

#endif /* PEMAP_H */
