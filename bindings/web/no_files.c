/* vsnprintf links in standard error. With these in the system's place, the module imports nothing from WASI. */
#include <stdint.h>
#include <wasi/api.h>

#define SYSTEM_CALL(name, ...)                                                            \
  int32_t tl_web_##name(__VA_ARGS__) __asm__("__imported_wasi_snapshot_preview1_" #name); \
  int32_t tl_web_##name(__VA_ARGS__) { return __WASI_ERRNO_BADF; }

#pragma clang diagnostic ignored "-Wunused-parameter"
SYSTEM_CALL(fd_close, int32_t file)
SYSTEM_CALL(fd_seek, int32_t file, int64_t offset, int32_t whence, int32_t result)
SYSTEM_CALL(fd_write, int32_t file, int32_t parts, int32_t count, int32_t result)
