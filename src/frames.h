// A sink's calls as bytes, so that they can wait in a queue or cross to another process. A frame
// is a 32-bit kind and size, then its payload, padded to 8 bytes. Frames are never stored.
#pragma once

#include "formats/recording/sink.h"

enum {
    KP_FRAME_FACTS = 1,
    KP_FRAME_RECORDS,
    KP_FRAME_EVENT,
    KP_FRAME_ATTACHMENT,
    KP_FRAME_FIRST_FREE, // From here on, kinds belong to whoever carries the frames.
};

enum { KP_FRAME_HEADER_SIZE = 8, KP_MAX_FRAME_SIZE = 1 << 30 };

typedef struct {
    uint32_t kind;
    kp_bytes payload;
} kp_frame;

// The caller appends the payload between these two.
size_t kp_frame_begin(kp_buffer *out, uint32_t kind);
void kp_frame_end(kp_buffer *out, size_t start);
// The size of the whole frame that starts with this header.
size_t kp_frame_span(const uint8_t header[KP_FRAME_HEADER_SIZE]);
// Failure shows in the cursor.
kp_frame kp_frame_take(kp_cursor *cursor);

// A sink that appends frames to a buffer.
typedef struct kp_frame_sink kp_frame_sink;
struct kp_frame_sink {
    kp_sink sink;
    // The buffer to append to, or NULL to leave the frame out. event is set for KP_FRAME_EVENT.
    kp_buffer *(*open)(kp_frame_sink *frames, uint32_t kind, const kp_event *event);
    // Follows each frame that was appended.
    void (*close)(kp_frame_sink *frames);
};

// Fills in the sink's calls; open and close are the caller's to set.
void kp_frame_sink_init(kp_frame_sink *frames);
// Makes the call that the frame stands for. False if it is damaged or of another kind.
bool kp_frame_replay(kp_frame frame, kp_sink *sink);
