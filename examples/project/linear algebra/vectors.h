#ifndef VECTORS_H
#define VECTORS_H

void addScaled(int n, double factor, const double *x, double *y);

#endif
