#define ELEMENT_BYTES 8
#define VECTOR_BYTES 64
#include "all.h"
