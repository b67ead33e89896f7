#include "tests/support/toolchain.h"

#include "tests/support/support.h"

#include <ctype.h>
#include <inttypes.h>

static const char common_flags[] =
    "-O2 -gdwarf-4 -ffreestanding -fno-omit-frame-pointer -fno-stack-protector -fno-exceptions";

static const char *write_source(const char *name, const char *source) {
    return kp_test_write(kp_test_format("%s.c", name), kp_bytes_of_string(source));
}

const char *kp_test_build_elf(const char *name, kp_arch arch, const char *source,
                              const char *flags) {
    const char *path = kp_test_path(name);
    kp_test_shell("'%s' -target %s-linux-gnu %s -fasynchronous-unwind-tables -fPIC -pie -nostdlib "
                  "--ld-path='%s' -Wl,--build-id=sha1,-e,main,--unresolved-symbols=ignore-all "
                  "%s '%s' -o '%s'",
                  kp_test_tool("clang"), arch == KP_ARCH_ARM64 ? "aarch64" : "x86_64", common_flags,
                  kp_test_tool("ld.lld"), flags, write_source(name, source), path);
    return path;
}

const char *kp_test_compile_macho(const char *name, kp_arch arch, const char *source,
                                  const char *flags) {
    const char *path = kp_test_path(kp_test_format("%s.o", name));
    kp_test_shell(
        "'%s' -target %s-apple-macos12 %s -fasynchronous-unwind-tables %s -c '%s' -o '%s'",
        kp_test_tool("clang"), kp_arch_name(arch), common_flags, flags, write_source(name, source),
        path);
    return path;
}

const char *kp_test_link_macho(const char *name, kp_arch arch, const char *arguments) {
    const char *path = kp_test_path(name);
    kp_test_shell("mkdir -p \"$(dirname '%s')\" && '%s' -arch %s -platform_version macos 12.0 12.0 "
                  "-undefined dynamic_lookup -o '%s' %s",
                  path, kp_test_tool("ld64.lld"), kp_arch_name(arch), path, arguments);
    return path;
}

const char *kp_test_build_macho(const char *name, kp_arch arch, const char *source,
                                const char *flags) {
    const char *object = kp_test_compile_macho(name, arch, source, flags);
    return kp_test_link_macho(name, arch, kp_test_format("'%s'", object));
}

const char *kp_test_make_dsym(const char *program) {
    kp_test_shell("'%s' '%s'", kp_test_tool("dsymutil"), program);
    const char *slash = strrchr(program, '/');
    return kp_test_format("%s.dSYM/Contents/Resources/DWARF/%s", program,
                          slash ? slash + 1 : program);
}

const char *kp_test_make_fat(const char *name, const char *first, const char *second) {
    const char *path = kp_test_path(name);
    kp_test_shell("'%s' -create '%s' '%s' -output '%s'", kp_test_tool("llvm-lipo"), first, second,
                  path);
    return path;
}

static bool is_elf(const char *path) {
    return kp_test_read(path).data[0] == 0x7f;
}

uint64_t kp_test_symbol_address(const char *path, const char *symbol) {
    const char *listing = kp_test_shell("'%s' --defined-only '%s'", kp_test_tool("llvm-nm"), path);
    const char *at = strstr(listing, kp_test_format(" %s%s\n", is_elf(path) ? "" : "_", symbol));
    cr_assert(at, "%s has no symbol %s", path, symbol);
    while (at > listing && at[-1] != '\n')
        at--;
    return strtoull(at, NULL, 16);
}

static const char *after(const char *text, const char *label) {
    const char *at = strstr(text, label);
    cr_assert(at, "'%s' is not in:\n%s", label, text);
    return at + strlen(label);
}

static const char *headers_of(const char *path) {
    return kp_test_shell("'%s' --private-headers '%s'", kp_test_tool("llvm-objdump"), path);
}

uint64_t kp_test_base_address(const char *path) {
    const char *headers = headers_of(path);
    return strtoull(is_elf(path) ? after(after(headers, "LOAD"), "vaddr")
                                 : after(after(headers, "segname __TEXT\n"), "vmaddr"),
                    NULL, 16);
}

uint64_t kp_test_inlined_address(const char *path, const char *symbol, const char *inlined) {
    enum { SEARCHED_BYTES = 1024 };
    uint64_t start = kp_test_symbol_address(path, symbol);
    kp_buffer addresses = {0};
    for (uint64_t i = 0; i < SEARCHED_BYTES; i++)
        kp_buffer_printf(&addresses, "0x%" PRIx64 "\n", start + i);
    const char *input = kp_test_write(".addresses", kp_buffer_bytes(&addresses));
    kp_buffer_deinit(&addresses);
    const char *listing = kp_test_shell("'%s' --addresses --no-demangle --obj='%s' <'%s'",
                                        kp_test_tool("llvm-symbolizer"), path, input);
    for (uint64_t address = start; address < start + SEARCHED_BYTES; address++)
        if (strstr(listing, kp_test_format("0x%" PRIx64 "\n%s\n", address, inlined)))
            return address;
    cr_assert_fail("%s is not inlined into %s", inlined, symbol);
    return 0;
}

kp_image kp_test_image(const char *path) {
    kp_image image = {.kind = KP_IMAGE_FILE, .anchor = KP_ANCHOR_HEADER, .path = path};
    const char *label = is_elf(path) ? "Build ID: " : " uuid ";
    const char *listing = is_elf(path)
                              ? kp_test_shell("'%s' -n '%s'", kp_test_tool("llvm-readelf"), path)
                              : headers_of(path);
    if (!strstr(listing, label))
        return image;
    for (const char *at = after(listing, label); isxdigit(at[0]) && isxdigit(at[1]);) {
        image.id[image.id_size++] = (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
        at += at[2] == '-' ? 3 : 2;
    }
    return image;
}
