/* Takes the seed. In WebAssembly the spec calls `report` itself. */
#include <stdio.h>
#include <stdlib.h>

#include "portable.h"

int main(int count, char **arguments) {
  return count != 2 || fputs(report((uint32_t)strtoul(arguments[1], NULL, 10)), stdout) < 0;
}
