/* Its own macros are function-like, and so are of no use outside the bodies that are skipped. */
#pragma once
#include <complex.h>
#include <math.h>
