#define ELEMENT_BYTES 8
#define VECTOR_BYTES 16
#include "all.h"
