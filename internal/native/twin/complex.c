#define ELEMENT_BYTES 16
#define VECTOR_BYTES 16
#include "all.h"
