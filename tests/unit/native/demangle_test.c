#include "tests/unit/unit.h"
#include "walker/elf/demangle.h"

#include <pthread.h>
#include <string.h>

static void assert_name(const char *symbol, const char *expected) {
    struct buffer name = {0};
    buffer_append_text(&name, ">");
    demangle_append(&name, symbol);
    assert_string_equal(name.data + 1, expected);
    buffer_free(&name);
}

static void parameters_and_return_types_go(void **state) {
    (void)state;
    assert_name("_Z3fooi", "foo");
    assert_name("_ZL6helperPKc", "helper");
    assert_name("_ZN7Compile8OptimizeEv", "Compile::Optimize");
    assert_name("_ZNK4Node3cmpERKS_", "Node::cmp");
    assert_name("_ZNKR1A1fEv", "A::f");
    assert_name("_ZN5ShapeC2Ev", "Shape::Shape");
    assert_name("_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work");
    assert_name("_Z3maxIiET_S0_S0_", "max<int>");
    assert_name("_Z4pickIiEPFvT_Ev", "pick<int>");
    assert_name("_ZN3BoxIPFviEE3getEv", "Box<void (*)(int)>::get");
    assert_name("_Z4nameB5cxx11v", "name[abi:cxx11]");
    assert_name("_ZThn8_N1B3runEv", "non-virtual thunk to B::run");
    assert_name("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()");
}

/* The symbols are from rustc 1.95. */
static void rust_names_lose_their_hashes(void **state) {
    (void)state;
    assert_name("_ZN38_$LT$a..B$LT$T$GT$$u20$as$u20$a..C$GT$4step17ha7baa18a951f6c4bE",
                "<a::B<T> as a::C>::step");
    assert_name("_ZN1a5entry28_$u7b$$u7b$closure$u7d$$u7d$17h47f63554ed54dc7aE.llvm.4711",
                "a::entry::{{closure}}");
    assert_name("_RNvXCs4Q2Qx8jI5j6_1aINtB2_1BmENtB2_1C4stepB2_", "<a::B<u32> as a::C>::step");
    assert_name("_RNCNvCs4Q2Qx8jI5j6_1a5entry0B3_.cold", "a::entry::{closure#0}");
    assert_name("_RINvCs4Q2Qx8jI5j6_1au9gre_6ka8iKj4_EB2_", "a::größe::<4>");
    assert_name("_RNvXCs4Q2Qx8jI5j6_1aINtB2_1Bm", "_RNvXCs4Q2Qx8jI5j6_1aINtB2_1Bm");
    assert_name("_Restart", "_Restart");
}

/* The path of an `impl` is not printed. */
static void a_made_up_count_of_lifetimes_is_not_gone_through(void **state) {
    (void)state;
    assert_name("_RNvMINtC1a1BFG_EuEm1f", "<u32>::f");
    assert_name("_RNvMINtC1a1BFGzzzzzzzzzz_EuEm1f", "_RNvMINtC1a1BFGzzzzzzzzzz_EuEm1f");
    assert_name("_RNvMINtC1a1BDGzzzzzzzzzz_EL_Em1f", "_RNvMINtC1a1BDGzzzzzzzzzz_EL_Em1f");
    assert_name("_RNvNtC1a10CFGBuilder7add_one", "a::CFGBuilder::add_one");
}

static void operators_keep_their_signs(void **state) {
    (void)state;
    assert_name("_Znwm", "operator new");
    assert_name("_ZN1AclEi", "A::operator()");
    assert_name("_ZN1AltERKS_", "A::operator<");
    assert_name("_ZNK1AcvPKcEv", "A::operator char const*");
}

static void parts_and_copies_take_their_functions_name(void **state) {
    (void)state;
    assert_name("parse.cold", "parse");
    assert_name("parse.part.0.isra.3", "parse");
    assert_name("parse.constprop.0.cold.12", "parse");
    assert_name("parse.llvm.1234567", "parse");
    assert_name("_ZN1A1fEi.part.0", "A::f");
    assert_name("memcpy@@GLIBC_2.14", "memcpy");
    assert_name("runtime.partition", "runtime.partition");
}

static void other_symbols_stay(void **state) {
    (void)state;
    assert_name("i", "i");
    assert_name("_Z", "_Z");
    assert_name("_ZN99short", "_ZN99short");
    assert_name(".cold", ".cold");
    assert_name("@", "@");
}

static void a_long_parameter_list_does_not_matter(void **state) {
    (void)state;
    char symbol[4000] = "_ZN1A1fE";
    memset(symbol + strlen(symbol), 'i', 3900);
    assert_name(symbol, "A::f");
}

static size_t size_of_name(const char *start, const char *opening, const char *middle,
                           const char *closing, int depth) {
    struct buffer symbol = {0};
    struct buffer name = {0};
    buffer_append_text(&symbol, start);
    for (int i = 0; i < depth; i++)
        buffer_append_text(&symbol, opening);
    buffer_append_text(&symbol, middle);
    for (int i = 0; i < depth; i++)
        buffer_append_text(&symbol, closing);
    buffer_append_text(&symbol, "E");
    demangle_append(&name, symbol.data);
    size_t size = name.size;
    buffer_free(&symbol);
    buffer_free(&name);
    return size;
}

static void *demangle_deep_names(void *largest) {
    size_t *size = largest;
    for (int depth = 30; depth < 2000; depth += depth / 4) {
        *size = larger(*size, size_of_name("_Z1fI", "P", "i", "", depth));
        *size = larger(*size, size_of_name("_Z1fI", "J", "i", "E", depth));
        *size = larger(*size, size_of_name("_Z1fI", "S_I", "i", "E", depth));
        *size = larger(*size, size_of_name("_Z1fI", "F", "iv", "E", depth));
        *size = larger(*size, size_of_name("_Z1fI", "", "", "i", depth));
        *size = larger(*size, size_of_name("_RIC1f", "T", "m", "E", depth));
    }
    return NULL;
}

static void deep_names_fit_a_small_stack(void **state) {
    (void)state;
    pthread_attr_t attributes;
    pthread_t thread;
    size_t largest = 0;
    pthread_attr_init(&attributes);
#ifdef __s390x__
    pthread_attr_setstacksize(&attributes, 768 * 1024UL); /* no frame is below 160 bytes */
#else
    pthread_attr_setstacksize(&attributes, 512 * 1024UL);
#endif
    assert_int_equal(pthread_create(&thread, &attributes, demangle_deep_names, &largest), 0);
    pthread_join(thread, NULL);
    assert_in_range(largest, 1000, 10000);
}

static void a_name_that_doubles_at_each_step_is_cut(void **state) {
    (void)state;
    struct buffer symbol = {0};
    struct buffer name = {0};
    buffer_append_text(&symbol, "_Z1fI1A");
    for (const char *previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *previous; previous++)
        buffer_printf(&symbol, "S_IS%c_S%c_E", *previous, *previous);
    buffer_append_text(&symbol, "Evv");
    demangle_append(&name, symbol.data);
    assert_in_range(name.size, 4096, 5000);
    assert_string_equal(name.data + name.size - 3, "...");
    buffer_free(&symbol);
    buffer_free(&name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_and_return_types_go),
        cmocka_unit_test(rust_names_lose_their_hashes),
        cmocka_unit_test(a_made_up_count_of_lifetimes_is_not_gone_through),
        cmocka_unit_test(operators_keep_their_signs),
        cmocka_unit_test(parts_and_copies_take_their_functions_name),
        cmocka_unit_test(other_symbols_stay),
        cmocka_unit_test(a_long_parameter_list_does_not_matter),
        cmocka_unit_test(deep_names_fit_a_small_stack),
        cmocka_unit_test(a_name_that_doubles_at_each_step_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
