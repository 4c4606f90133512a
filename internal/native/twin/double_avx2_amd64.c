#define ELEMENT_BYTES 8
#define VECTOR_BYTES 32
#include "all.h"
