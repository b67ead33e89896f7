// Stacks are laid out here word by word, for functions whose frames are known.
#include "symbolizer/unwind/unwind.h"

#include "tests/support/support.h"
#include "tests/support/toolchain.h"
#include "tests/symbolizer/unwind/program.h"

// Sixteen bytes of code, all with the same rule.
#define BARE(name, code)                                                                           \
    ".p2align 4\n.globl " #name "\n.type " #name ",%function\n" #name ":\n" code "\n.size " #name  \
    ",16\n"
#define FUNCTION(name, cfi) BARE(name, ".cfi_startproc\n" cfi "\n.space 16\n.cfi_endproc")

// clang-format off
static const char x86_64_source[] =
    FUNCTION(leaf, "")
    FUNCTION(pushes, ".cfi_def_cfa_offset 24\n.cfi_offset %rbp,-16\n.cfi_offset %rbx,-24")
    FUNCTION(popped, ".cfi_offset %rbp,-16")
    FUNCTION(framed, ".cfi_def_cfa %rbp,16\n.cfi_offset %rbp,-16")
    FUNCTION(by_rbx, ".cfi_def_cfa %rbx,8")
    FUNCTION(standstill, ".cfi_def_cfa_offset 0\n.cfi_offset %rip,0")
    // gcc's realigned frame: the CFA is the word at rbp - 8, and rbp was saved at rbp.
    FUNCTION(realigned, ".cfi_escape 0x0f,3,0x76,0x78,0x06\n.cfi_escape 0x10,6,2,0x76,0")
    // OpenSSL's: the word at rsp + 8 + r9 * 8, plus 8.
    FUNCTION(indexed, ".cfi_escape 0x0f,10,0x77,8,0x79,0,0x38,0x1e,0x22,0x06,0x23,8")
    // A PLT: rsp + 8, and 8 more from byte 11 of an entry.
    FUNCTION(plt, ".cfi_escape 0x0f,11,0x77,8,0x80,0,0x3f,0x1a,0x3b,0x2a,0x33,0x24,0x22")
    BARE(remembers, ".cfi_startproc\n.cfi_def_cfa_offset 16\n.space 4\n.cfi_remember_state\n"
                    ".cfi_def_cfa_offset 8\n.space 4\n.cfi_restore_state\n.space 8\n.cfi_endproc")
    BARE(restorer, "movq $15,%rax\nsyscall\n.space 7")
    BARE(undescribed, ".space 16")
    FUNCTION(main, ".cfi_def_cfa %rbp,16\n.cfi_offset %rbp,-16")
    FUNCTION(root, ".cfi_undefined %rip");

static const char arm64_source[] =
    FUNCTION(leaf, "")
    FUNCTION(gcc_style, ".cfi_def_cfa_offset 32\n.cfi_offset x29,-32\n.cfi_offset x30,-24")
    FUNCTION(signs, ".cfi_negate_ra_state\n.cfi_def_cfa_offset 16\n.cfi_offset x30,-16")
    FUNCTION(main, ".cfi_def_cfa x29,16\n.cfi_offset x29,-16\n.cfi_offset x30,-8")
    // Its tables know nothing of the epilogue.
    BARE(leaving, ".cfi_startproc\n.cfi_def_cfa x29,16\n.cfi_offset x29,-16\n.cfi_offset x30,-8\n"
                  "ldp x29,x30,[sp],#16\nnop\nnop\nret\n.cfi_endproc")
    BARE(restorer, "mov x8,#139\nsvc #0\n.space 8")
    FUNCTION(root, ".cfi_undefined x30");
// clang-format on

#define WORD(n) (UINT64_C(0x7ffd00000000) + 8 * (uint64_t)(n))
enum { RBX = 3, R9 = 9 };

static kp_test_program program;
static const char *symbols;
static kp_user_state state;
static kp_sample sample = {.user_state = &state};

static void build(kp_arch arch, const char *prefix, const char *flags) {
    const char *source =
        kp_test_format("%s\n%s", prefix, arch == KP_ARCH_ARM64 ? arm64_source : x86_64_source);
    const char *path =
        kp_test_build_elf("app", arch, source, kp_test_format("-x assembler -g0 %s", flags));
    program = kp_test_program_open(path, arch);
    symbols = kp_test_shell("'%s' app", kp_test_tool("llvm-nm"));
    state.present = (UINT64_C(1) << KP_REGISTER_COUNT) - 1;
    state.registers[kp_stack_register(arch)] = WORD(0);
}

static void close_program(void) {
    kp_test_program_close(&program);
}

TestSuite(unwind, .fini = close_program);

// An address in the middle of a function.
static uint64_t in(const char *name) {
    const char *found = strstr(symbols, kp_test_format(" T %s\n", name));
    cr_assert(found, "%s", name);
    return strtoull(found - 16, NULL, 16) + 8;
}

static void check(uint64_t pc, uint64_t frame_pointer, kp_bytes stack, const char *expected) {
    state.registers[program.arch == KP_ARCH_ARM64 ? KP_ARM64_PC : KP_X86_64_PC] = pc;
    state.registers[kp_frame_register(program.arch)] = frame_pointer;
    state.stack = stack;
    const char *found = kp_test_program_unwind(&program, &sample);
    cr_expect_str_eq(found, expected, "got '%s', not '%s'", found, expected);
}

#define STACK(...) kp_bytes_of((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define CHAIN(...)                                                                                 \
    (sample.user = (uint64_t[]){__VA_ARGS__},                                                      \
     sample.user_count = sizeof((uint64_t[]){__VA_ARGS__}) / 8)

static void check_saved_registers(void) {
    check(in("leaf"), 0x1234,
          STACK(in("pushes"), WORD(7), WORD(5), in("framed"), in("main"), 0, in("by_rbx"),
                in("root")),
          "leaf pushes framed by_rbx root");
}

Test(unwind, saved_registers_lead_to_the_root) {
    build(KP_ARCH_X86_64, "", "");
    check_saved_registers();
    check(in("popped"), WORD(1), STACK(in("framed"), 0, in("root")), "popped framed root");
    check(in("remembers") - 4, 0, STACK(in("root"), in("leaf")), "remembers root");
    check(in("remembers"), 0, STACK(in("leaf"), in("root")), "remembers root");
}

Test(unwind, eh_frame_needs_no_search_table) {
    build(KP_ARCH_X86_64, "", "-Wl,--no-eh-frame-hdr");
    check_saved_registers();
}

Test(unwind, debug_frame_serves_too) {
    build(KP_ARCH_X86_64, ".cfi_sections .debug_frame", "");
    check_saved_registers();
}

Test(unwind, expressions) {
    build(KP_ARCH_X86_64, "", "");
    check(in("plt") + 2, 0, STACK(in("root"), in("leaf")), "plt root");
    check(in("plt") + 3, 0, STACK(in("leaf"), in("root")), "plt root");
    check(in("realigned"), WORD(1), STACK(WORD(5), WORD(5), 0, 0, in("framed"), 0, in("root")),
          "realigned framed root");
    state.registers[R9] = 2;
    check(in("indexed"), 0, STACK(0, 0, 0, WORD(5), in("leaf"), in("root")), "indexed root");
}

Test(unwind, x86_64_signal_frames) {
    build(KP_ARCH_X86_64, "", "");
    // The interrupted PC is a function's first byte, which must not be taken for a return address.
    uint64_t stack[] = {in("restorer") - 8, [16] = WORD(25),     [21] = WORD(24),
                        in("leaf") - 8,     [24] = in("framed"), 0,
                        in("root")};
    check(in("leaf"), 0, kp_bytes_of(stack, sizeof stack), "leaf restorer leaf framed root");
}

Test(unwind, the_chain_goes_on_where_the_copy_ends) {
    build(KP_ARCH_X86_64, "", "");
    kp_bytes stack = STACK(in("framed"), WORD(900), in("framed"));
    CHAIN(in("leaf"), in("framed"), in("framed"), in("main"), in("pushes"));
    check(in("leaf"), WORD(1), stack, "leaf framed framed framed main pushes");
    sample.user_count = 3;
    sample.flags = KP_SAMPLE_USER_TRUNCATED;
    check(in("leaf"), WORD(1), stack, "leaf framed framed framed [truncated]");
    sample.flags = 0;
    // Beyond a function that uses the frame pointer for other things, the chain is not believed.
    CHAIN(in("leaf"), in("framed"), in("pushes"), in("main"));
    check(in("leaf"), WORD(1), stack, "leaf framed framed pushes [truncated]");
    // One that leaves it alone hides its own caller, as it does without a copy.
    CHAIN(in("leaf"), in("main"));
    check(in("leaf"), WORD(900), STACK(in("leaf")), "leaf leaf main");
}

Test(unwind, no_frame_is_invented) {
    build(KP_ARCH_X86_64, "", "");
    CHAIN(in("pushes"), in("main"));
    check(in("pushes"), WORD(900), STACK(0), "pushes [truncated]");
    check(in("pushes"), WORD(900), STACK(0, WORD(800), in("framed")), "pushes framed [truncated]");
    CHAIN(in("leaf"), 0x99999000);
    check(in("undescribed"), WORD(0), STACK(0, 0x99999000), "undescribed [truncated]");
    check(in("leaf"), WORD(900), STACK(in("leaf")), "leaf leaf [truncated]");
    check(in("undescribed"), WORD(900), STACK(0), "undescribed [truncated]");
    sample.user_count = 0;
    check(in("standstill"), 0, STACK(in("standstill")), "standstill standstill [truncated]");
    check(in("framed"), WORD(0), STACK(WORD(0), in("framed")), "framed framed [truncated]");
    state.present &= ~(UINT64_C(1) << RBX);
    check(in("by_rbx"), 0, STACK(in("root")), "by_rbx [truncated]");
}

Test(unwind, code_without_rules_is_crossed_by_frame_pointer) {
    build(KP_ARCH_X86_64, "", "");
    check(in("undescribed"), WORD(0), STACK(WORD(2), in("undescribed"), 0, in("leaf"), in("root")),
          "undescribed undescribed leaf root");
    CHAIN(0x99999000, 0x88888000, in("root"));
    check(0x99999000, WORD(0), STACK(WORD(2), 0x88888000, 0, in("root")), "? ? root");
}

Test(unwind, depth_is_bounded) {
    build(KP_ARCH_X86_64, "", "");
    static uint64_t stack[2 * KP_MAX_STACK_DEPTH];
    static kp_stack_frame frames[KP_MAX_STACK_DEPTH];
    stack[0] = state.registers[KP_X86_64_PC] = in("leaf");
    for (size_t i = 1; i < KP_COUNT(stack); i++)
        stack[i] = stack[0];
    state.stack = kp_bytes_of(stack, sizeof stack);
    bool truncated;
    cr_assert_eq(kp_unwind_user_stack(KP_ARCH_X86_64, &sample, kp_test_program_rule, &program,
                                      frames, &truncated),
                 KP_MAX_STACK_DEPTH);
    cr_assert(truncated);
}

Test(unwind, arm64_frames_and_signatures) {
    build(KP_ARCH_ARM64, "", "");
    state.registers[KP_ARM64_LINK] = in("gcc_style");
    check(in("leaf"), WORD(0),
          STACK(WORD(6), in("signs"), 0, 0, in("main") | UINT64_C(0x2b) << 48, 0, 0, in("root")),
          "leaf gcc_style signs main root");
    check(in("leaving"), WORD(2), STACK(0, 0, WORD(4), in("main"), 0, in("root")),
          "leaving gcc_style main root");
    state.registers[KP_ARM64_LINK] = in("leaf");
    check(in("leaf"), 0, STACK(0), "leaf leaf [truncated]");
}

Test(unwind, arm64_signal_frames) {
    build(KP_ARCH_ARM64, "", "");
    state.registers[KP_ARM64_LINK] = in("restorer") - 8;
    uint64_t stack[] = {
        [39 + 29] = WORD(80), in("main"), WORD(80), in("leaf") - 8, [81] = in("root")};
    check(in("leaf"), 0, kp_bytes_of(stack, sizeof stack), "leaf restorer leaf main root");
}
