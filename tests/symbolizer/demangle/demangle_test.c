#include "symbolizer/demangle/demangle.h"

#include "base/memory.h"
#include "symbolizer/demangle/cxx.h"
#include "symbolizer/demangle/swift.h"
#include "tests/support/support.h"
#include "tests/symbolizer/demangle/swift_runtime.h"

static kp_demangler *demangler;

static void create(void) {
    demangler = kp_demangler_create(kp_test_log());
}

static void destroy(void) {
    kp_demangler_destroy(demangler);
}

TestSuite(demangle, .init = create, .fini = destroy);

static void expect(const char *linkage_name, const char *dwarf_name, bool full,
                   const char *expected) {
    kp_buffer out = {0};
    kp_put_display_name(demangler, &(kp_source_frame){linkage_name, dwarf_name, ""}, full, &out);
    cr_expect_str_eq(kp_buffer_text(&out), expected, "%.200s gave '%.200s', not '%.200s'",
                     linkage_name, kp_buffer_text(&out), expected);
    kp_buffer_deinit(&out);
}

static void expect_shortened(void (*shorten)(const char *, kp_buffer *), const char *full,
                             const char *expected) {
    kp_buffer out = {0};
    shorten(full, &out);
    cr_expect_str_eq(kp_buffer_text(&out), expected, "'%s' gave '%s'", full, kp_buffer_text(&out));
    kp_test_seed("names", kp_bytes_of_string(full));
    kp_buffer_deinit(&out);
}

Test(demangle, mangled_names_short_and_full) {
    static const char *const cases[][3] = {
        {"_ZNK2ns5Shape4areaEid", "ns::Shape::area", "ns::Shape::area(int, double) const"},
        {"_ZN2ns3maxIiEET_S1_S1_", "ns::max<int>", "int ns::max<int>(int, int)"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work",
         "(anonymous namespace)::work()"},
        {"_Z4nameB5cxx11v", "name", "name[abi:cxx11]()"},
        {"_Z4worki.isra.0.cold", "work", "work(int) [clone .isra.0.cold]"},
        {"_Z4worki@plt", "work@plt", "work(int)@plt"},
        {"_ZThn8_N1AD1Ev", "non-virtual thunk to A::~A", "non-virtual thunk to A::~A()"},
        {"___ZN2ns3runEi_block_invoke_2", "invocation function for block in ns::run",
         "invocation function for block in ns::run(int)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write",
         "core::fmt::write::h0123456789abcdef"},
        {"_ZN1a1b17h0123456789abcdefE@stub", "a::b@stub", "a::b::h0123456789abcdef@stub"},
        {"_RNvCs1_3app4main.llvm.12", "app::main", "app[3]::main"},
        {"_RNvCs1_3app4main.cold.1", "app::main", "app[3]::main.cold.1"},
        {"_ZN1a1b17h0123456789abcdefE.specialized.2", "a::b",
         "a::b::h0123456789abcdef.specialized.2"},
        {"_ZN5codec4h264E", "codec::h264", "codec::h264"},
    };
    for (size_t i = 0; i < KP_COUNT(cases); i++) {
        expect(cases[i][0], "", false, cases[i][1]);
        expect(cases[i][0], "other", true, cases[i][2]);
    }
}

Test(demangle, plain_names_lose_only_the_marks_of_clones) {
    static const char *const cases[][3] = {
        {"work.constprop.0.isra.0", "", "work"},
        {"work.part.3", "work", "work"},
        {"work.cold", "work", "work"},
        {"work.cold.1", "", "work"},
        {"__GI___libc_read", "__libc_read", "__libc_read"},
        {"main.cold", "main.cold", "main.cold"},
        {"main.part", "", "main.part"},
        {"main.init.0", "", "main.init.0"},
        {"main.(*Tree[...]).Walk.func1", "", "main.(*Tree[...]).Walk.func1"},
        {"runtime.morestack.abi0", "", "runtime.morestack"},
        {"\1-[Canvas(Drawing) fill:with:]", "", "-[Canvas(Drawing) fill:with:]"},
        {"__13-[Canvas run]_block_invoke_2", "", "__13-[Canvas run]_block_invoke_2"},
        {"", "ns::inlined", "ns::inlined"},
        {"_Zbroken", "", "_Zbroken"},
        {"_Zbroken", "ns::f", "ns::f"},
    };
    for (size_t i = 0; i < KP_COUNT(cases); i++)
        expect(cases[i][0], cases[i][1], false, cases[i][2]);
    expect("work.part.3", "work", true, "work.part.3");
}

Test(demangle, cxx_text_from_either_runtime_is_shortened) {
    static const char *const cases[][2] = {
        {"A::operator()(int) const &&", "A::operator()"},
        {"bool operator< <A>(A const&, A const&)", "operator< <A>"},
        {"bool operator<<A>(A const&, A const&)", "operator<<A>"},
        {"S& operator<<<char>(S&, char)", "operator<<<char>"},
        {"A::operator<<(int)", "A::operator<<"},
        {"A::operator->() const", "A::operator->"},
        {"A::operator*=(int)", "A::operator*="},
        {"operator new[](unsigned long)", "operator new[]"},
        {"A::operator unsigned long const*() const", "A::operator unsigned long const*"},
        {"A::operator void (*)(int)() const", "A::operator void (*)(int)"},
        {"operator\"\" _km(long double)", "operator\"\" _km"},
        {"operators::cooperator(int)", "operators::cooperator"},
        {"f(int) const::{lambda(char)#2}::operator()(char) const",
         "f::{lambda(char)#2}::operator()"},
        {"auto f(int)::'lambda0'(char)::operator()<int>(char) const",
         "f::'lambda0'(char)::operator()<int>"},
        {"main::$_0::operator()() const", "main::$_0::operator()"},
        {"void f<int>(int)::Local::g()", "f<int>::Local::g"},
        {"A<B>::type const* g<void (int), &A::operator> >(int)", "g<void (int), &A::operator> >"},
        {"void (*pick<int>(char))(long)", "pick<int>"},
        {"int (&row<3>(int (&) [3])) [3]", "row<3>"},
        {"decltype ({parm#1}+{parm#2}) add<int>(int, int)", "add<int>"},
        {"enable_if<(3)<(4), void>::type f<3>()", "f<3>"},
        {"enable_if<((3)>(4)), void>::type f<3>()", "f<3>"},
        {"(anonymous namespace)::T (anonymous namespace)::f<int>()",
         "(anonymous namespace)::f<int>"},
        {"std::__1::vector<int>::size[abi:ne180100]() const", "std::__1::vector<int>::size"},
        {"TLS wrapper function for ns::count", "TLS wrapper function for ns::count"},
        {"vtable for A", ""},
        {"f<int(", ""},
    };
    for (size_t i = 0; i < KP_COUNT(cases); i++)
        expect_shortened(kp_cxx_shorten, cases[i][0], cases[i][1]);
}

// f(P<int, int>, P<that, that>, P<that, that>...): each parameter doubles the one before.
static const char *doubling_parameters(int count) {
    const char *name = "_Z1f1PIiiE";
    for (int i = 0; i < count; i++) {
        char digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        name = kp_test_format("%sS_IS%c_S%c_E", name, digit, digit);
    }
    return name;
}

Test(demangle, a_name_that_explodes_costs_only_itself, .timeout = 60) {
    cr_assert(kp_cxx_is_harmless(doubling_parameters(2)));
    cr_assert_not(kp_cxx_is_harmless(doubling_parameters(9)));
    expect(doubling_parameters(9), "", false, "f");
    expect(doubling_parameters(35), "from_dwarf", false, "from_dwarf");
    expect(doubling_parameters(9), "", false, "f");
}

Test(demangle, swift_text_is_shortened) {
    static const char *const cases[][2] = {
        {"App.Store.load(id: Swift.Int) async throws -> [Swift.String : Swift.Int]",
         "App.Store.load"},
        {"App.run<A where A: Swift.Hashable>((A) -> ()) throws(App.E) -> (A) -> A", "App.run"},
        {"closure #1 (Swift.Int) -> () in App.run() -> ()", "closure #1 in App.run"},
        {"App.Store.count.getter : Swift.Int", "App.Store.count.getter"},
        {"static App.V.< infix(App.V, App.V) -> Swift.Bool", "static App.V.< infix"},
        {"App.(work in _0A1B)() -> ()", "App.(work in _0A1B)"},
        {"(extension in App):Swift.Array<A where A == Swift.Int>.sum() -> Swift.Int",
         "(extension in App):Swift.Array<A where A == Swift.Int>.sum"},
        {"(1) suspend resume partial function for App.f() async -> ()",
         "(1) suspend resume partial function for App.f"},
        {"protocol witness for App.P.f() -> () in conformance App.S : App.P in App",
         "protocol witness for App.P.f in conformance App.S in App"},
        {"function signature specialization <Arg[0] = Dead> of generic specialization "
         "<(Swift.Int) -> ()> of App.g<A>(A) -> ()",
         "specialized App.g"},
        {"reabstraction thunk helper from () -> () to () -> (@out ())", ""},
    };
    for (size_t i = 0; i < KP_COUNT(cases); i++)
        expect_shortened(kp_swift_shorten, cases[i][0], cases[i][1]);
}

Test(demangle, swift_names_go_through_the_runtime) {
    setenv("KPROF_SWIFT_LIBRARY", KP_TEST_SWIFT_RUNTIME, 1);
    expect(KP_TEST_SWIFT_NAME, "load", false, "App.load");
    expect(KP_TEST_SWIFT_NAME, "load", true, KP_TEST_SWIFT_FULL_NAME);
    expect("$sUnknown", "unknown", false, "unknown");
    expect(KP_TEST_SWIFT_FATAL_NAME, "", false, KP_TEST_SWIFT_FATAL_NAME);
    expect(KP_TEST_SWIFT_NAME "@stub", "", false, "App.load@stub");
    cr_assert_str_empty(kp_test_logged());
}

Test(demangle, a_missing_runtime_is_mentioned_once) {
    setenv("KPROF_SWIFT_LIBRARY", kp_test_path("absent"), 1);
    setenv("KPROF_CXX_LIBRARY", kp_test_path("absent"), 1);
    expect(KP_TEST_SWIFT_NAME, "load", false, "load");
    expect(KP_TEST_SWIFT_NAME, "", false, KP_TEST_SWIFT_NAME);
    const char *first = strstr(kp_test_logged(), "no Swift runtime");
    cr_assert(first && !strstr(first + 1, "no Swift runtime"));
    expect("_Z4worki", "work", false, "work");
    kp_assert_contains(kp_test_logged(), "no C++ runtime");
}
