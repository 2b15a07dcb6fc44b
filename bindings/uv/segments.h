/* Controls where a TCP connection's segments end. The system otherwise cuts the stream wherever a segment or the
 * receiver's window is full. Only Linux offers this control; elsewhere each write is just sent as soon as it can be.
 * This is apart from tcp.c because the kernel's TCP header clashes with the C library's, which uv.h includes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Fits in one segment on a path with IPv6's least MTU, whatever TCP options it has. */
enum { TL_SEGMENT_BYTES = 1280 - 40 - 60 };

typedef struct tl_segment_room {
  size_t segment; /* bytes that one segment is sure to hold, up to TL_SEGMENT_BYTES */
  size_t window;  /* bytes that the receiver has room for, beyond those already written */
} tl_segment_room;

tl_segment_room tl_segments_room(int descriptor);

/* Bytes written that the other end has yet to acknowledge. */
size_t tl_segments_unacknowledged(int descriptor);

/* As tl_tcp_send, but the system holds the bytes until a write with `is_last`. That write ends the segment: no later
 * bytes join it, even in a retransmission. */
ssize_t tl_segments_send(int descriptor, const uint8_t *bytes, size_t size, bool is_last);
