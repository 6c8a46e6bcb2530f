#ifndef PEMAP_BENCH_DUMPED_H
#define PEMAP_BENCH_DUMPED_H

struct Dumped {
  double value;
  // The relative error that its type allows.
  double tolerance;
};

#endif // PEMAP_BENCH_DUMPED_H
