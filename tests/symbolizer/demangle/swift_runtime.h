// A stand-in for the Swift runtime, which knows one name and dies of another.
#pragma once

#define KP_TEST_SWIFT_RUNTIME KP_BINARY_DIR "/lib/swift_runtime.so"
#define KP_TEST_SWIFT_NAME "$s3App4load2idS2i_tF"
#define KP_TEST_SWIFT_FULL_NAME "App.load(id: Swift.Int) -> Swift.Int"
#define KP_TEST_SWIFT_FATAL_NAME "$sFatal"
