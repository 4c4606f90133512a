#define ELEMENT_BYTES 16
#define VECTOR_BYTES 32
#include "all.h"
