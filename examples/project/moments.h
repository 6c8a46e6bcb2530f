#ifndef MOMENTS_H
#define MOMENTS_H

#ifdef __cplusplus
extern "C" {
#endif

double meanSquare(int n, const double *values);

#ifdef __cplusplus
}
#endif

#endif
