/* For builds without pemap-cc: the annotations time their regions. */
#ifndef PEMAP_H
#define PEMAP_H

#ifdef __cplusplus
extern "C" {
#endif
void pemap_bench_enter(void);
void pemap_bench_leave(void);
#ifdef __cplusplus
}
#endif

#define PEMAP_LOOP_START pemap_bench_enter()
#define PEMAP_LOOP_END pemap_bench_leave()

#endif /* PEMAP_H */
