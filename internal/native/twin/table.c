#include "table.h"

extern const struct twin halogo_twins_4_16[], halogo_twins_8_16[], halogo_twins_16_16[];
extern const struct twin halogo_twins_4_32[], halogo_twins_8_32[], halogo_twins_16_32[];
extern const struct twin halogo_twins_4_64[], halogo_twins_8_64[], halogo_twins_16_64[];

struct twin halogo_twin(int instructions, int element_bytes, int entry) {
  static const struct twin *const tables[][3] = {
      {halogo_twins_4_16, halogo_twins_8_16, halogo_twins_16_16},
#ifdef __x86_64__
      {halogo_twins_4_32, halogo_twins_8_32, halogo_twins_16_32},
      {halogo_twins_4_64, halogo_twins_8_64, halogo_twins_16_64},
#endif
  };
  return tables[instructions][element_bytes / 8][entry];
}
