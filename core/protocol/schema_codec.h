/* The layouts in which a host describes its game to a client: schemas, and the library of animation clips. */
#pragma once

#include "protocol/coder.h"
#include "schema/clips.h"

size_t tl_schema_bytes_max(const tl_schema *schema);
void tl_schema_write(const tl_schema *schema, tl_writer *writer);
tl_status tl_schema_read(const tl_allocator *allocator, tl_reader *reader, uint32_t blob_max, tl_schema **schema,
                         tl_error *error);

/* Copies a schema by writing it and reading it back, so that the copy is exactly what a client will hold. */
tl_status tl_schema_copy(const tl_allocator *allocator, const tl_schema *schema, uint32_t blob_max, tl_schema **copy,
                         tl_error *error);

size_t tl_clip_library_bytes_max(const tl_clip_library *library, const tl_schema *schema);

/* A writer does not change the library, and needs no memory. A reader fills an empty library, and fails if the bytes
 * are malformed or memory runs out. */
void tl_code_clip_library(tl_coder c, tl_memory *memory, tl_clip_library *library, const tl_schema *schema);
