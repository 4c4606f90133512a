#define ELEMENT_BYTES 4
#define VECTOR_BYTES 32
#include "all.h"
