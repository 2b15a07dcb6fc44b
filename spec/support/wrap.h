/* Stands in for a function wherever another file calls it. The program's programs.cmake tells the linker. */
#pragma once

#define REAL(name) real_##name
#define WRAP(result, name, ...)                          \
  __typeof__(name) real_##name __asm__("__real_" #name); \
  __typeof__(name) wrap_##name __asm__("__wrap_" #name); \
  result wrap_##name(__VA_ARGS__)
