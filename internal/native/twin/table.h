// The twins for one type of element and one set of instructions. An entry without a name ends a table.
#pragma once

struct twin {
  const char *name;
  void (*function)(void **args, long part, long parts, long worker);
};

struct twin halogo_twin(int instructions, int element_bytes, int entry);
