#define ELEMENT_BYTES 16
#define VECTOR_BYTES 64
#include "all.h"
