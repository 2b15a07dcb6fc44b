/* Dialects: clients that speak one of the fixed formats in place of the native protocol. docs/dialects.md names each
 * format's fields. These formats carry no credentials and no encryption. */
#ifndef TIDELOCK_DIALECTS_H
#define TIDELOCK_DIALECTS_H

#include "tidelock/attach.h"

typedef enum tl_dialect {
  TL_DIALECT_COMPONENT,
  TL_DIALECT_ACTOR,
  TL_DIALECT_QUANTIZED,
  TL_DIALECT_ANIMATION
} tl_dialect;

typedef enum tl_mapped { TL_MAPPED_KIND, TL_MAPPED_INPUT, TL_MAPPED_EVENT } tl_mapped;

/* Says that a field of the format stands for a field of a kind, an input or an event. */
typedef struct tl_mapped_field {
  tl_mapped of;
  const char *name; /* of the kind, input or event */
  const char *format_field, *field;
} tl_mapped_field;

/* A kind, input or event with no mapped field is not sent. Zero is the default of each number. */
typedef struct tl_dialect_options {
  size_t size;
  tl_dialect dialect;
  const tl_mapped_field *fields;
  size_t field_count;
  double step, quadrant; /* of quantized positions; 100 and 102,400 by default */
  size_t queue;          /* messages that a client can hold until its next frame, which sets the pace; 256 by default */
} tl_dialect_options;

#endif
