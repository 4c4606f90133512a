#define ELEMENT_BYTES 4
#define VECTOR_BYTES 64
#include "all.h"
