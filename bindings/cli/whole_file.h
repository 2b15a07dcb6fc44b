/* Writes a file whole or not at all: to a temporary one beside it, which is synced and then takes its name.
 * Failures are libuv's codes. */
#pragma once

#include "cli/temporary.h"

typedef enum tl_whole_file_mode {
  TL_WHOLE_FILE_REPLACE, /* keeps a file's mode and owner, follows symlinks, and writes straight to a pipe or device */
  TL_WHOLE_FILE_NEW,     /* fails with UV_EEXIST if the name is taken */
  TL_WHOLE_FILE_SECRET,  /* likewise, but it follows symlinks and replaces an empty file; only its owner can read it */
  TL_WHOLE_FILE_SCRATCH  /* has no target, and is read at the temporary's path until it is closed */
} tl_whole_file_mode;

typedef struct tl_whole_file {
  tl_whole_file_mode mode;
  tl_temporary temporary;
  bool is_stream;
  uv_file stream;
  char target[PATH_MAX];
} tl_whole_file;

/* Finds whether the path can be written, without opening it. `target` is where it leads, or empty for a stream. */
int tl_whole_file_check(const char *path, char target[PATH_MAX]);

/* Nothing shows at the path before `finish`. Close it in every case, and do not move it meanwhile. */
int tl_whole_file_open(tl_whole_file *file, const char *path, tl_whole_file_mode mode);
int tl_whole_file_write(tl_whole_file *file, const void *bytes, size_t size);
int tl_whole_file_finish(tl_whole_file *file);
void tl_whole_file_close(tl_whole_file *file);
