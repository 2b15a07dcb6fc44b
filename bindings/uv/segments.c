#include "uv/segments.h"

#ifdef __linux__
#include <linux/sockios.h>
#include <linux/tcp.h> /* The C library's tcp_info lacks the window. */
#include <netinet/in.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Selective acknowledgements may take this much of any segment. */
enum { OPTION_BYTES = 40 };

size_t tl_segments_unacknowledged(int descriptor) {
  int bytes = 0;
  return ioctl(descriptor, SIOCOUTQ, &bytes) ? 0 : (size_t)bytes;
}

tl_segment_room tl_segments_room(int descriptor) {
  tl_segment_room room = {TL_SEGMENT_BYTES, SIZE_MAX};
  /* Read before the window, so that an acknowledgement in between errs on the safe side. */
  size_t written = tl_segments_unacknowledged(descriptor);
  struct tcp_info info = {0};
  socklen_t size = sizeof info;
  if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size)) return room;
  if (info.tcpi_snd_mss > OPTION_BYTES && info.tcpi_snd_mss - OPTION_BYTES < room.segment)
    room.segment = info.tcpi_snd_mss - OPTION_BYTES;
  if (size >= offsetof(struct tcp_info, tcpi_snd_wnd) + sizeof info.tcpi_snd_wnd)
    room.window = info.tcpi_snd_wnd > written ? info.tcpi_snd_wnd - written : 0;
  return room;
}

ssize_t tl_segments_send(int descriptor, const uint8_t *bytes, size_t size, bool is_last) {
  return send(descriptor, bytes, size, MSG_NOSIGNAL | (is_last ? MSG_EOR : MSG_MORE));
}
#else
#include "uv/tcp.h"

size_t tl_segments_unacknowledged(int descriptor) { return (void)descriptor, 0; }

tl_segment_room tl_segments_room(int descriptor) {
  return (void)descriptor, (tl_segment_room){TL_SEGMENT_BYTES, SIZE_MAX};
}

ssize_t tl_segments_send(int descriptor, const uint8_t *bytes, size_t size, bool is_last) {
  return (void)is_last, tl_tcp_send(descriptor, bytes, size);
}
#endif
