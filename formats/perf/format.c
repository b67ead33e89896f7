#include "formats/perf/format.h"

#include "formats/perf/codec.h"
#include "formats/perf/decoder.h"
#include "formats/perf/describe.h"

const kp_record_format kp_perf_format = {
    .name = KP_PERF_SOURCE,
    .codec_create = kp_perf_codec_create,
    .codec_destroy = kp_perf_codec_destroy,
    .pack = kp_perf_pack,
    .unpack = kp_perf_unpack,
    .noisy_columns = KP_PERF_NOISY_COLUMNS,
    .decoder_create = kp_perf_decoder_create,
    .decoder_destroy = kp_perf_decoder_destroy,
    .decode = kp_perf_decode,
    .observe = kp_perf_observe,
    .finish = kp_perf_finish,
    .describe = kp_perf_describe,
};
