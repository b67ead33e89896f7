#include "src/linux/platform.h"

const kp_platform *kp_native_platform(void) {
    static kp_platform platform;
    platform = kp_linux_platform(&kp_linux_system_calls);
    return &platform;
}
