#define ELEMENT_BYTES 4
#define VECTOR_BYTES 16
#include "all.h"
